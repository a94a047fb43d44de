--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: agora; Type: SCHEMA; Schema: -; Owner: -
--

CREATE SCHEMA agora;


--
-- Name: procrastinate_job_event_type; Type: TYPE; Schema: agora; Owner: -
--

CREATE TYPE agora.procrastinate_job_event_type AS ENUM (
    'deferred',
    'started',
    'deferred_for_retry',
    'failed',
    'succeeded',
    'cancelled',
    'abort_requested',
    'aborted',
    'scheduled',
    'retried'
);


--
-- Name: procrastinate_job_status; Type: TYPE; Schema: agora; Owner: -
--

CREATE TYPE agora.procrastinate_job_status AS ENUM (
    'todo',
    'doing',
    'succeeded',
    'failed',
    'cancelled',
    'aborting',
    'aborted'
);


--
-- Name: procrastinate_job_to_defer_v1; Type: TYPE; Schema: agora; Owner: -
--

CREATE TYPE agora.procrastinate_job_to_defer_v1 AS (
	queue_name character varying,
	task_name character varying,
	priority integer,
	lock text,
	queueing_lock text,
	args jsonb,
	scheduled_at timestamp with time zone
);


--
-- Name: procrastinate_cancel_job_v1(bigint, boolean, boolean); Type: FUNCTION; Schema: agora; Owner: -
--

CREATE FUNCTION agora.procrastinate_cancel_job_v1(job_id bigint, abort boolean, delete_job boolean) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
    _job_id bigint;
BEGIN
    IF delete_job THEN
        DELETE FROM procrastinate_jobs
        WHERE id = job_id AND status = 'todo'
        RETURNING id INTO _job_id;
    END IF;
    IF _job_id IS NULL THEN
        IF abort THEN
            UPDATE procrastinate_jobs
            SET abort_requested = true,
                status = CASE status
                    WHEN 'todo' THEN 'cancelled'::procrastinate_job_status ELSE status
                END
            WHERE id = job_id AND status IN ('todo', 'doing')
            RETURNING id INTO _job_id;
        ELSE
            UPDATE procrastinate_jobs
            SET status = 'cancelled'::procrastinate_job_status
            WHERE id = job_id AND status = 'todo'
            RETURNING id INTO _job_id;
        END IF;
    END IF;
    RETURN _job_id;
END;
$$;


--
-- Name: procrastinate_defer_jobs_v1(agora.procrastinate_job_to_defer_v1[]); Type: FUNCTION; Schema: agora; Owner: -
--

CREATE FUNCTION agora.procrastinate_defer_jobs_v1(jobs agora.procrastinate_job_to_defer_v1[]) RETURNS bigint[]
    LANGUAGE plpgsql
    AS $$
DECLARE
    job_ids bigint[];
BEGIN
    WITH inserted_jobs AS (
        INSERT INTO procrastinate_jobs (queue_name, task_name, priority, lock, queueing_lock, args, scheduled_at)
        SELECT (job).queue_name,
               (job).task_name,
               (job).priority,
               (job).lock,
               (job).queueing_lock,
               (job).args,
               (job).scheduled_at
        FROM unnest(jobs) AS job
        RETURNING id
    )
    SELECT array_agg(id) FROM inserted_jobs INTO job_ids;

    RETURN job_ids;
END;
$$;


--
-- Name: procrastinate_defer_periodic_job_v2(character varying, character varying, character varying, character varying, integer, character varying, bigint, jsonb); Type: FUNCTION; Schema: agora; Owner: -
--

CREATE FUNCTION agora.procrastinate_defer_periodic_job_v2(_queue_name character varying, _lock character varying, _queueing_lock character varying, _task_name character varying, _priority integer, _periodic_id character varying, _defer_timestamp bigint, _args jsonb) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
	_job_id bigint;
	_defer_id bigint;
BEGIN
    INSERT
        INTO procrastinate_periodic_defers (task_name, periodic_id, defer_timestamp)
        VALUES (_task_name, _periodic_id, _defer_timestamp)
        ON CONFLICT DO NOTHING
        RETURNING id into _defer_id;

    IF _defer_id IS NULL THEN
        RETURN NULL;
    END IF;

    UPDATE procrastinate_periodic_defers
        SET job_id = (
            SELECT COALESCE((
                SELECT unnest(procrastinate_defer_jobs_v1(
                    ARRAY[
                        ROW(
                            _queue_name,
                            _task_name,
                            _priority,
                            _lock,
                            _queueing_lock,
                            _args,
                            NULL::timestamptz
                        )
                    ]::procrastinate_job_to_defer_v1[]
                ))
            ), NULL)
        )
        WHERE id = _defer_id
        RETURNING job_id INTO _job_id;

    DELETE
        FROM procrastinate_periodic_defers
        USING (
            SELECT id
            FROM procrastinate_periodic_defers
            WHERE procrastinate_periodic_defers.task_name = _task_name
            AND procrastinate_periodic_defers.periodic_id = _periodic_id
            AND procrastinate_periodic_defers.defer_timestamp < _defer_timestamp
            ORDER BY id
            FOR UPDATE
        ) to_delete
        WHERE procrastinate_periodic_defers.id = to_delete.id;

    RETURN _job_id;
END;
$$;


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: procrastinate_jobs; Type: TABLE; Schema: agora; Owner: -
--

CREATE TABLE agora.procrastinate_jobs (
    id bigint NOT NULL,
    queue_name character varying(128) NOT NULL,
    task_name character varying(128) NOT NULL,
    priority integer DEFAULT 0 NOT NULL,
    lock text,
    queueing_lock text,
    args jsonb DEFAULT '{}'::jsonb NOT NULL,
    status agora.procrastinate_job_status DEFAULT 'todo'::agora.procrastinate_job_status NOT NULL,
    scheduled_at timestamp with time zone,
    attempts integer DEFAULT 0 NOT NULL,
    abort_requested boolean DEFAULT false NOT NULL,
    worker_id bigint,
    CONSTRAINT check_not_todo_abort_requested CHECK ((NOT ((status = 'todo'::agora.procrastinate_job_status) AND (abort_requested = true))))
);


--
-- Name: procrastinate_fetch_job_v2(character varying[], bigint); Type: FUNCTION; Schema: agora; Owner: -
--

CREATE FUNCTION agora.procrastinate_fetch_job_v2(target_queue_names character varying[], p_worker_id bigint) RETURNS agora.procrastinate_jobs
    LANGUAGE plpgsql
    AS $$
DECLARE
	found_jobs procrastinate_jobs;
BEGIN
    WITH candidate AS (
        SELECT jobs.*
            FROM procrastinate_jobs AS jobs
            WHERE
                -- reject the job if its lock has earlier or higher priority jobs
                NOT EXISTS (
                    SELECT 1
                        FROM procrastinate_jobs AS other_jobs
                        WHERE
                            jobs.lock IS NOT NULL
                            AND other_jobs.lock = jobs.lock
                            AND (
                                -- job with same lock is already running
                                other_jobs.status = 'doing'
                                OR
                                -- job with same lock is waiting and has higher priority (or same priority but was queued first)
                                (
                                    other_jobs.status = 'todo'
                                    AND (
                                        other_jobs.priority > jobs.priority
                                        OR (
                                        other_jobs.priority = jobs.priority
                                        AND other_jobs.id < jobs.id
                                        )
                                    )
                                )
                            )
                )
                AND jobs.status = 'todo'
                AND (target_queue_names IS NULL OR jobs.queue_name = ANY( target_queue_names ))
                AND (jobs.scheduled_at IS NULL OR jobs.scheduled_at <= now())
            ORDER BY jobs.priority DESC, jobs.id ASC LIMIT 1
            FOR UPDATE OF jobs SKIP LOCKED
    )
    UPDATE procrastinate_jobs
        SET status = 'doing', worker_id = p_worker_id
        FROM candidate
        WHERE procrastinate_jobs.id = candidate.id
        RETURNING procrastinate_jobs.* INTO found_jobs;

 RETURN found_jobs;
END;
$$;


--
-- Name: procrastinate_finish_job_v1(bigint, agora.procrastinate_job_status, boolean); Type: FUNCTION; Schema: agora; Owner: -
--

CREATE FUNCTION agora.procrastinate_finish_job_v1(job_id bigint, end_status agora.procrastinate_job_status, delete_job boolean) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    _job_id bigint;
BEGIN
    IF end_status NOT IN ('succeeded', 'failed', 'aborted') THEN
        RAISE 'End status should be either "succeeded", "failed" or "aborted" (job id: %)', job_id;
    END IF;
    IF delete_job THEN
        DELETE FROM procrastinate_jobs
        WHERE id = job_id AND status IN ('todo', 'doing')
        RETURNING id INTO _job_id;
    ELSE
        UPDATE procrastinate_jobs
        SET status = end_status,
            abort_requested = false,
            attempts = CASE status
                WHEN 'doing' THEN attempts + 1 ELSE attempts
            END
        WHERE id = job_id AND status IN ('todo', 'doing')
        RETURNING id INTO _job_id;
    END IF;
    IF _job_id IS NULL THEN
        RAISE 'Job was not found or not in "doing" or "todo" status (job id: %)', job_id;
    END IF;
END;
$$;


--
-- Name: procrastinate_notify_queue_abort_job_v1(); Type: FUNCTION; Schema: agora; Owner: -
--

CREATE FUNCTION agora.procrastinate_notify_queue_abort_job_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
    payload TEXT;
BEGIN
    SELECT json_build_object('type', 'abort_job_requested', 'job_id', NEW.id)::text INTO payload;
	PERFORM pg_notify('procrastinate_queue_v1#' || NEW.queue_name, payload);
	PERFORM pg_notify('procrastinate_any_queue_v1', payload);
	RETURN NEW;
END;
$$;


--
-- Name: procrastinate_notify_queue_job_inserted_v1(); Type: FUNCTION; Schema: agora; Owner: -
--

CREATE FUNCTION agora.procrastinate_notify_queue_job_inserted_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
    payload TEXT;
BEGIN
    SELECT json_build_object('type', 'job_inserted', 'job_id', NEW.id)::text INTO payload;
	PERFORM pg_notify('procrastinate_queue_v1#' || NEW.queue_name, payload);
	PERFORM pg_notify('procrastinate_any_queue_v1', payload);
	RETURN NEW;
END;
$$;


--
-- Name: procrastinate_prune_stalled_workers_v1(double precision); Type: FUNCTION; Schema: agora; Owner: -
--

CREATE FUNCTION agora.procrastinate_prune_stalled_workers_v1(seconds_since_heartbeat double precision) RETURNS TABLE(worker_id bigint)
    LANGUAGE plpgsql
    AS $$
BEGIN
    RETURN QUERY
    DELETE FROM procrastinate_workers
    WHERE last_heartbeat < NOW() - (seconds_since_heartbeat || 'SECOND')::INTERVAL
    RETURNING procrastinate_workers.id;
END;
$$;


--
-- Name: procrastinate_register_worker_v1(); Type: FUNCTION; Schema: agora; Owner: -
--

CREATE FUNCTION agora.procrastinate_register_worker_v1() RETURNS TABLE(worker_id bigint)
    LANGUAGE plpgsql
    AS $$
BEGIN
    RETURN QUERY
    INSERT INTO procrastinate_workers DEFAULT VALUES
    RETURNING procrastinate_workers.id;
END;
$$;


--
-- Name: procrastinate_retry_job_v1(bigint, timestamp with time zone, integer, character varying, character varying); Type: FUNCTION; Schema: agora; Owner: -
--

CREATE FUNCTION agora.procrastinate_retry_job_v1(job_id bigint, retry_at timestamp with time zone, new_priority integer, new_queue_name character varying, new_lock character varying) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    _job_id bigint;
    _abort_requested boolean;
BEGIN
    SELECT abort_requested FROM procrastinate_jobs
    WHERE id = job_id AND status = 'doing'
    FOR UPDATE
    INTO _abort_requested;
    IF _abort_requested THEN
        UPDATE procrastinate_jobs
        SET status = 'failed'::procrastinate_job_status
        WHERE id = job_id AND status = 'doing'
        RETURNING id INTO _job_id;
    ELSE
        UPDATE procrastinate_jobs
        SET status = 'todo'::procrastinate_job_status,
            attempts = attempts + 1,
            scheduled_at = retry_at,
            priority = COALESCE(new_priority, priority),
            queue_name = COALESCE(new_queue_name, queue_name),
            lock = COALESCE(new_lock, lock)
        WHERE id = job_id AND status = 'doing'
        RETURNING id INTO _job_id;
    END IF;

    IF _job_id IS NULL THEN
        RAISE 'Job was not found or not in "doing" status (job id: %)', job_id;
    END IF;
END;
$$;


--
-- Name: procrastinate_retry_job_v2(bigint, timestamp with time zone, integer, character varying, character varying); Type: FUNCTION; Schema: agora; Owner: -
--

CREATE FUNCTION agora.procrastinate_retry_job_v2(job_id bigint, retry_at timestamp with time zone, new_priority integer, new_queue_name character varying, new_lock character varying) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    _job_id bigint;
    _abort_requested boolean;
    _current_status procrastinate_job_status;
BEGIN
    SELECT status, abort_requested FROM procrastinate_jobs
    WHERE id = job_id AND status IN ('doing', 'failed')
    FOR UPDATE
    INTO _current_status, _abort_requested;
    IF _current_status = 'doing' AND _abort_requested THEN
        UPDATE procrastinate_jobs
        SET status = 'failed'::procrastinate_job_status
        WHERE id = job_id AND status = 'doing'
        RETURNING id INTO _job_id;
    ELSE
        UPDATE procrastinate_jobs
        SET status = 'todo'::procrastinate_job_status,
            attempts = attempts + 1,
            scheduled_at = retry_at,
            priority = COALESCE(new_priority, priority),
            queue_name = COALESCE(new_queue_name, queue_name),
            lock = COALESCE(new_lock, lock)
        WHERE id = job_id AND status IN ('doing', 'failed')
        RETURNING id INTO _job_id;
    END IF;

    IF _job_id IS NULL THEN
        RAISE 'Job was not found or has an invalid status to retry (job id: %)', job_id;
    END IF;

END;
$$;


--
-- Name: procrastinate_trigger_abort_requested_events_procedure_v1(); Type: FUNCTION; Schema: agora; Owner: -
--

CREATE FUNCTION agora.procrastinate_trigger_abort_requested_events_procedure_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO procrastinate_events(job_id, type)
        VALUES (NEW.id, 'abort_requested'::procrastinate_job_event_type);
    RETURN NEW;
END;
$$;


--
-- Name: procrastinate_trigger_function_scheduled_events_v1(); Type: FUNCTION; Schema: agora; Owner: -
--

CREATE FUNCTION agora.procrastinate_trigger_function_scheduled_events_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO procrastinate_events(job_id, type, at)
        VALUES (NEW.id, 'scheduled'::procrastinate_job_event_type, NEW.scheduled_at);

	RETURN NEW;
END;
$$;


--
-- Name: procrastinate_trigger_function_status_events_insert_v1(); Type: FUNCTION; Schema: agora; Owner: -
--

CREATE FUNCTION agora.procrastinate_trigger_function_status_events_insert_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO procrastinate_events(job_id, type)
        VALUES (NEW.id, 'deferred'::procrastinate_job_event_type);
	RETURN NEW;
END;
$$;


--
-- Name: procrastinate_trigger_function_status_events_update_v1(); Type: FUNCTION; Schema: agora; Owner: -
--

CREATE FUNCTION agora.procrastinate_trigger_function_status_events_update_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    WITH t AS (
        SELECT CASE
            WHEN OLD.status = 'todo'::procrastinate_job_status
                AND NEW.status = 'doing'::procrastinate_job_status
                THEN 'started'::procrastinate_job_event_type
            WHEN OLD.status = 'doing'::procrastinate_job_status
                AND NEW.status = 'todo'::procrastinate_job_status
                THEN 'deferred_for_retry'::procrastinate_job_event_type
            WHEN OLD.status = 'doing'::procrastinate_job_status
                AND NEW.status = 'failed'::procrastinate_job_status
                THEN 'failed'::procrastinate_job_event_type
            WHEN OLD.status = 'doing'::procrastinate_job_status
                AND NEW.status = 'succeeded'::procrastinate_job_status
                THEN 'succeeded'::procrastinate_job_event_type
            WHEN OLD.status = 'todo'::procrastinate_job_status
                AND (
                    NEW.status = 'cancelled'::procrastinate_job_status
                    OR NEW.status = 'failed'::procrastinate_job_status
                    OR NEW.status = 'succeeded'::procrastinate_job_status
                )
                THEN 'cancelled'::procrastinate_job_event_type
            WHEN OLD.status = 'doing'::procrastinate_job_status
                AND NEW.status = 'aborted'::procrastinate_job_status
                THEN 'aborted'::procrastinate_job_event_type
            WHEN OLD.status = 'failed'::procrastinate_job_status
                AND NEW.status = 'todo'::procrastinate_job_status
                THEN 'retried'::procrastinate_job_event_type
            ELSE NULL
        END as event_type
    )
    INSERT INTO procrastinate_events(job_id, type)
        SELECT NEW.id, t.event_type
        FROM t
        WHERE t.event_type IS NOT NULL;
	RETURN NEW;
END;
$$;


--
-- Name: procrastinate_unlink_periodic_defers_v1(); Type: FUNCTION; Schema: agora; Owner: -
--

CREATE FUNCTION agora.procrastinate_unlink_periodic_defers_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    UPDATE procrastinate_periodic_defers
    SET job_id = NULL
    WHERE job_id = OLD.id;
    RETURN OLD;
END;
$$;


--
-- Name: procrastinate_unregister_worker_v1(bigint); Type: FUNCTION; Schema: agora; Owner: -
--

CREATE FUNCTION agora.procrastinate_unregister_worker_v1(worker_id bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    DELETE FROM procrastinate_workers
    WHERE id = worker_id;
END;
$$;


--
-- Name: procrastinate_update_heartbeat_v1(bigint); Type: FUNCTION; Schema: agora; Owner: -
--

CREATE FUNCTION agora.procrastinate_update_heartbeat_v1(worker_id bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    UPDATE procrastinate_workers
    SET last_heartbeat = NOW()
    WHERE id = worker_id;
END;
$$;


--
-- Name: agora_format; Type: TABLE; Schema: agora; Owner: -
--

CREATE TABLE agora.agora_format (
    version integer NOT NULL,
    queue text NOT NULL
);


--
-- Name: events; Type: TABLE; Schema: agora; Owner: -
--

CREATE TABLE agora.events (
    run bigint NOT NULL,
    sequence integer NOT NULL,
    kind text NOT NULL,
    data text NOT NULL,
    "time" double precision NOT NULL
);


--
-- Name: inbox; Type: TABLE; Schema: agora; Owner: -
--

CREATE TABLE agora.inbox (
    run bigint NOT NULL,
    name text NOT NULL
);


--
-- Name: journal; Type: TABLE; Schema: agora; Owner: -
--

CREATE TABLE agora.journal (
    run bigint NOT NULL,
    name text NOT NULL,
    value text NOT NULL
);


--
-- Name: procrastinate_events; Type: TABLE; Schema: agora; Owner: -
--

CREATE TABLE agora.procrastinate_events (
    id bigint NOT NULL,
    job_id bigint NOT NULL,
    type agora.procrastinate_job_event_type,
    at timestamp with time zone DEFAULT now()
);


--
-- Name: procrastinate_events_id_seq; Type: SEQUENCE; Schema: agora; Owner: -
--

CREATE SEQUENCE agora.procrastinate_events_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: procrastinate_events_id_seq; Type: SEQUENCE OWNED BY; Schema: agora; Owner: -
--

ALTER SEQUENCE agora.procrastinate_events_id_seq OWNED BY agora.procrastinate_events.id;


--
-- Name: procrastinate_jobs_id_seq; Type: SEQUENCE; Schema: agora; Owner: -
--

CREATE SEQUENCE agora.procrastinate_jobs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: procrastinate_jobs_id_seq; Type: SEQUENCE OWNED BY; Schema: agora; Owner: -
--

ALTER SEQUENCE agora.procrastinate_jobs_id_seq OWNED BY agora.procrastinate_jobs.id;


--
-- Name: procrastinate_periodic_defers; Type: TABLE; Schema: agora; Owner: -
--

CREATE TABLE agora.procrastinate_periodic_defers (
    id bigint NOT NULL,
    task_name character varying(128) NOT NULL,
    defer_timestamp bigint,
    job_id bigint,
    periodic_id character varying(128) DEFAULT ''::character varying NOT NULL
);


--
-- Name: procrastinate_periodic_defers_id_seq; Type: SEQUENCE; Schema: agora; Owner: -
--

CREATE SEQUENCE agora.procrastinate_periodic_defers_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: procrastinate_periodic_defers_id_seq; Type: SEQUENCE OWNED BY; Schema: agora; Owner: -
--

ALTER SEQUENCE agora.procrastinate_periodic_defers_id_seq OWNED BY agora.procrastinate_periodic_defers.id;


--
-- Name: procrastinate_workers; Type: TABLE; Schema: agora; Owner: -
--

CREATE TABLE agora.procrastinate_workers (
    id bigint NOT NULL,
    last_heartbeat timestamp with time zone DEFAULT now() NOT NULL
);


--
-- Name: procrastinate_workers_id_seq; Type: SEQUENCE; Schema: agora; Owner: -
--

ALTER TABLE agora.procrastinate_workers ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME agora.procrastinate_workers_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: records; Type: TABLE; Schema: agora; Owner: -
--

CREATE TABLE agora.records (
    kind text NOT NULL,
    key text NOT NULL,
    owner text NOT NULL,
    expires double precision,
    value text NOT NULL
);


--
-- Name: runs; Type: TABLE; Schema: agora; Owner: -
--

CREATE TABLE agora.runs (
    serial bigint NOT NULL,
    id text NOT NULL,
    receiver text NOT NULL,
    caller text NOT NULL,
    task text NOT NULL,
    address text,
    parent text,
    key text,
    digest text,
    durable integer NOT NULL,
    details text NOT NULL,
    created double precision NOT NULL,
    deadline double precision NOT NULL,
    status text NOT NULL,
    worker text NOT NULL,
    job bigint,
    attempt text,
    crashes integer NOT NULL,
    sequence integer NOT NULL,
    controls integer NOT NULL,
    cancelling integer NOT NULL,
    requests text NOT NULL,
    usage text NOT NULL,
    output text,
    error text,
    ended double precision,
    wakes double precision DEFAULT 0 NOT NULL
);


--
-- Name: runs_serial_seq; Type: SEQUENCE; Schema: agora; Owner: -
--

CREATE SEQUENCE agora.runs_serial_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: runs_serial_seq; Type: SEQUENCE OWNED BY; Schema: agora; Owner: -
--

ALTER SEQUENCE agora.runs_serial_seq OWNED BY agora.runs.serial;


--
-- Name: procrastinate_events id; Type: DEFAULT; Schema: agora; Owner: -
--

ALTER TABLE ONLY agora.procrastinate_events ALTER COLUMN id SET DEFAULT nextval('agora.procrastinate_events_id_seq'::regclass);


--
-- Name: procrastinate_jobs id; Type: DEFAULT; Schema: agora; Owner: -
--

ALTER TABLE ONLY agora.procrastinate_jobs ALTER COLUMN id SET DEFAULT nextval('agora.procrastinate_jobs_id_seq'::regclass);


--
-- Name: procrastinate_periodic_defers id; Type: DEFAULT; Schema: agora; Owner: -
--

ALTER TABLE ONLY agora.procrastinate_periodic_defers ALTER COLUMN id SET DEFAULT nextval('agora.procrastinate_periodic_defers_id_seq'::regclass);


--
-- Name: runs serial; Type: DEFAULT; Schema: agora; Owner: -
--

ALTER TABLE ONLY agora.runs ALTER COLUMN serial SET DEFAULT nextval('agora.runs_serial_seq'::regclass);


--
-- Data for Name: agora_format; Type: TABLE DATA; Schema: agora; Owner: -
--

COPY agora.agora_format (version, queue) FROM stdin;
1	03.04.00_50_post_add_retry_failed_job_procedure.sql
\.


--
-- Data for Name: events; Type: TABLE DATA; Schema: agora; Owner: -
--

COPY agora.events (run, sequence, kind, data, "time") FROM stdin;
1	1	queued	{}	1798696400.2365434
1	2	started	{}	1798696400.283785
1	3	completed	{}	1798696400.3089817
2	1	queued	{}	1798696400.3504953
2	2	started	{}	1798696400.3566668
2	3	usage	{"input_tokens":14,"output_tokens":1,"model_calls":1,"tool_calls":0,"children":0,"estimated":true}	1798696400.3731177
2	4	text_delta	{"text":"one"}	1798696400.3752637
2	5	completed	{}	1798696400.3849764
3	1	queued	{}	1798696400.393591
4	1	queued	{}	1798696400.4158676
3	2	started	{}	1798696400.4237907
4	2	started	{}	1798696400.436848
3	3	usage	{"input_tokens":107,"output_tokens":12,"model_calls":1,"tool_calls":1,"children":0,"estimated":true}	1798696400.4530637
3	4	tool_started	{"tool":"task","arguments":{"agent":"payer","prompt":"Pay"}}	1798696400.4635615
4	3	approval_requested	{"id":"75f530939333031d5056d820","prompt":"Go?","options":["yes"]}	1798696400.466475
3	5	usage	{"input_tokens":107,"output_tokens":12,"model_calls":1,"tool_calls":1,"children":1,"estimated":true}	1798696400.4764202
5	1	queued	{}	1798696400.4898214
5	2	started	{}	1798696400.4979255
3	6	child_started	{"run":"01a2caa8f664a796ede490d9c27a52ec","agent":"payer"}	1798696400.5048048
5	3	usage	{"input_tokens":36,"output_tokens":2,"model_calls":1,"tool_calls":1,"children":0,"estimated":true}	1798696400.526601
5	4	approval_requested	{"agent":"payer","tool":"pay","arguments":{},"id":"4721bd9896e683aee97420db","prompt":"May payer call pay with {}?","options":["approve","deny"]}	1798696400.5417743
3	7	usage	{"input_tokens":143,"output_tokens":14,"model_calls":2,"tool_calls":2,"children":1,"estimated":true}	1798696400.5453916
3	8	approval_requested	{"run":"01a2caa8f664a796ede490d9c27a52ec","agent":"payer","tool":"pay","arguments":{},"id":"d4153aae5e010029858803b9","prompt":"May payer call pay with {}?","options":["approve","deny"],"child":"01a2caa8f664a796ede490d9c27a52ec"}	1798696400.5512338
4	4	steering	{"text":"quickly"}	1798696400.5987215
3	9	resumed	{}	1798696400.6439145
4	5	resumed	{}	1798696400.6619928
5	5	resumed	{}	1798696400.6674378
6	1	queued	{}	1798696400.829095
6	2	started	{}	1798696400.850767
6	3	sleeping	{"until":1798696400.8788173}	1798696400.8872464
6	4	approval_requested	{"id":"d300434c3dda1f3d87fba091","prompt":"Pay?","options":["yes"],"approvers":["maria"],"expires":6798696400.888546}	1798696400.898795
6	5	suspended	{}	1798696400.9023335
7	1	queued	{}	1798696401.0574813
8	1	queued	{}	1798696401.0880542
9	1	queued	{}	1798696401.1084802
\.


--
-- Data for Name: inbox; Type: TABLE DATA; Schema: agora; Owner: -
--

COPY agora.inbox (run, name) FROM stdin;
4	
5	
3	
6	maria
\.


--
-- Data for Name: journal; Type: TABLE DATA; Schema: agora; Owner: -
--

COPY agora.journal (run, name, value) FROM stdin;
1	input	"tea"
2	input	{"prompt":"one"}
2	account	{"spent":{"input_tokens":14,"output_tokens":1,"model_calls":1,"estimated":1,"tool_calls":0},"forfeited":{},"settled":[],"out":{}}
2	["step turn #1"]	{"repeatable":true,"result":{"text":"one","calls":[],"provider_data":{},"call_provider_data":[],"granted":0,"cost":{"model_calls":1,"input_tokens":14,"output_tokens":1,"estimated":true}}}
3	input	{"prompt":"Go"}
4	input	{}
4	["step word #1"]	{"result":"old"}
3	["step turn #1"]	{"repeatable":true,"result":{"text":"","calls":[["task",{"agent":"payer","prompt":"Pay"},""]],"provider_data":{},"call_provider_data":[{}],"granted":1,"cost":{"model_calls":1,"input_tokens":107,"output_tokens":12,"estimated":true}}}
3	["tool_started task 0649b084d294fc5f85bc4b35bcc864bd #1"]	{}
4	["ask 49096b9296d65cb1fea1cf25 #1"]	{}
3	["step task 0649b084d294fc5f85bc4b35bcc864bd #1"]	{"repeatable":true}
3	input ["step task 0649b084d294fc5f85bc4b35bcc864bd #1","child lead/payer #1"]	{"digest":"723afa394daeea97"}
5	input	{"prompt":"Pay"}
3	["step task 0649b084d294fc5f85bc4b35bcc864bd #1","child lead/payer #1"]	{"id":"01a2caa8f664a796ede490d9c27a52ec","task":"lead/payer","status":"queued","sequence":1,"requests":[],"usage":{},"created":1798696400.4847722,"deadline":11798696400.391344,"ended":null,"parent":"01a2caa8f60784ea5dd93c74d4a02495","recipient":null,"sessionId":"01a2caa8f664781c70a4535b1fe7652c"}
5	account	{"spent":{"input_tokens":36,"output_tokens":2,"model_calls":1,"estimated":1,"tool_calls":1},"forfeited":{},"settled":[],"out":{}}
5	["step turn #1"]	{"repeatable":true,"result":{"text":"","calls":[["pay","{}",""]],"provider_data":{},"call_provider_data":[{}],"granted":1,"cost":{"model_calls":1,"input_tokens":36,"output_tokens":2,"estimated":true}}}
5	["ask b165b43eaea06c05a8cb7cfc #1"]	{}
3	account	{"spent":{"input_tokens":107,"output_tokens":12,"model_calls":1,"estimated":1,"tool_calls":1,"children":1},"forfeited":{},"settled":[],"out":{"c1625c0e809e203c":{"limits":{"max_turns":224.0,"max_tool_calls":899.0,"max_children":99,"max_depth":4,"max_concurrent":8},"reattaches":true,"heard":{"input_tokens":36,"output_tokens":2,"model_calls":1,"tool_calls":1,"estimated":1}}}}
4	control 01a2caa8f6c69aa7a3071ae4ddabd9e0	
6	input	{}
6	["step word #1"]	{"result":"old"}
6	["sleep timer #1"]	{"until":1798696400.8788173}
6	["ask 2b622380a840f75e6a23cc50 #1"]	{"expires":6798696400.888546}
6	approver maria	
7	input	"fig"
8	input	"nut"
9	input	"jam"
\.


--
-- Data for Name: procrastinate_events; Type: TABLE DATA; Schema: agora; Owner: -
--

COPY agora.procrastinate_events (id, job_id, type, at) FROM stdin;
5	3	deferred	2026-12-31 05:53:20.391683+00
6	4	deferred	2026-12-31 05:53:20.414111+00
7	3	started	2026-12-31 05:53:20.41366+00
8	4	started	2026-12-31 05:53:20.429736+00
9	5	deferred	2026-12-31 05:53:20.485079+00
10	5	started	2026-12-31 05:53:20.493439+00
11	3	scheduled	2000-01-01 00:00:00+00
12	3	deferred_for_retry	2026-12-31 05:53:20.643139+00
13	4	scheduled	2000-01-01 00:00:00+00
14	4	deferred_for_retry	2026-12-31 05:53:20.661195+00
15	5	scheduled	2000-01-01 00:00:00+00
16	5	deferred_for_retry	2026-12-31 05:53:20.666043+00
17	3	scheduled	2000-01-01 00:00:00+00
18	4	scheduled	2000-01-01 00:00:00+00
19	5	scheduled	2000-01-01 00:00:00+00
22	7	deferred	2026-12-31 05:53:21.052991+00
23	8	deferred	2026-12-31 05:53:21.085688+00
24	9	deferred	2026-12-31 05:53:21.106622+00
\.


--
-- Data for Name: procrastinate_jobs; Type: TABLE DATA; Schema: agora; Owner: -
--

COPY agora.procrastinate_jobs (id, queue_name, task_name, priority, lock, queueing_lock, args, status, scheduled_at, attempts, abort_requested, worker_id) FROM stdin;
3	09582f41f1aca5b5db3ac075	09582f41f1aca5b5db3ac075	1	8b61f78d1387ebb8a0e1d356795723138e14e3d6117b440adb660c4414b57974	\N	{"run": "01a2caa8f60784ea5dd93c74d4a02495"}	todo	2000-01-01 00:00:00+00	1	f	\N
4	09582f41f1aca5b5db3ac075	09582f41f1aca5b5db3ac075	1	\N	\N	{"run": "01a2caa8f61d3d19ddbb66972c07cf9a"}	todo	2000-01-01 00:00:00+00	1	f	\N
5	09582f41f1aca5b5db3ac075	09582f41f1aca5b5db3ac075	1	85bcfa4a5e5410f050550a166dd2f5e68bc4836c45c62a67f9489a666e5c7b8e	\N	{"run": "01a2caa8f664a796ede490d9c27a52ec"}	todo	2000-01-01 00:00:00+00	1	f	\N
7	09582f41f1aca5b5db3ac075	09582f41f1aca5b5db3ac075	1	3cf61e8fd6986040682d80c30fc9a150c78cca727fbc266d00a7144cc9dac241	\N	{"run": "01a2caa8f8963d53201c2e7dfab29435"}	todo	\N	0	f	\N
8	09582f41f1aca5b5db3ac075	09582f41f1aca5b5db3ac075	0	3cf61e8fd6986040682d80c30fc9a150c78cca727fbc266d00a7144cc9dac241	\N	{"run": "01a2caa8f8bd0cb88a7cf79411db032f"}	todo	\N	0	f	\N
9	09582f41f1aca5b5db3ac075	09582f41f1aca5b5db3ac075	0	3cf61e8fd6986040682d80c30fc9a150c78cca727fbc266d00a7144cc9dac241	\N	{"run": "01a2caa8f8d2066d331569168d2c260b"}	todo	\N	0	f	\N
\.


--
-- Data for Name: procrastinate_periodic_defers; Type: TABLE DATA; Schema: agora; Owner: -
--

COPY agora.procrastinate_periodic_defers (id, task_name, defer_timestamp, job_id, periodic_id) FROM stdin;
\.


--
-- Data for Name: procrastinate_workers; Type: TABLE DATA; Schema: agora; Owner: -
--

COPY agora.procrastinate_workers (id, last_heartbeat) FROM stdin;
\.


--
-- Data for Name: records; Type: TABLE DATA; Schema: agora; Owner: -
--

COPY agora.records (kind, key, owner, expires, value) FROM stdin;
binding	acdf1eccbc19db52	sender:twice	\N	{"side":"sender","task":"twice","target":"local:shop","rung":"mapped","fingerprint":"312a40c452fd0b2827873fbeec965a6c","protocol":"37239f008606d3cec73749b36f0060c7187c7e6c","document":null,"mapping":{"arguments":{"number":"n"},"result":{"$":"$"}},"routine":null,"arguments":[],"calls":["double"],"checks":["types","effect","names","values","constants","units","currency","pages"],"relies_on":{"double":{"description":"","effect":"unknown","argument n":"integer","result $":"integer"}},"approval":null}
state	["shop","basket","ann"]		\N	{"names":["tea"]}
conversation	MQFvOwkjmOBwfKTpKy-94kqyBtKS7VgO-1a2caa8f5d9	["shop",null]	11798696401	{"owner":"[\\"shop\\",null]","protocol":"28b0ab0b0f5ab0ab81828ccb42650f4588da62a2","turns":1,"state":{"n":1},"transcript":[]}
session	fc6a03ad764e7025a29cfcf70baa05dbae90a684f6c0c41ccf70f4676d08b492 00000000000000000002	fc6a03ad764e7025a29cfcf70baa05dbae90a684f6c0c41ccf70f4676d08b492	11798696400.384155	[{"role":"user","content":"one"},{"role":"assistant","content":"one"}]
publication	["shop","","01a2caa8f81d1a16d8b41a18b8431802"]		11798696401.033037	"cd082b06081f1adab37b1a68ba45f5ff"
publication	["shop","","01a2caa8f8b8d4efbd59afa6c9135e0d"]		11798696401.083252	"13f2ec4500e634e1d454968d12ab0cdb"
publication	["shop","","01a2caa8f8cc44e78fd688cbb2bc339d"]		11798696401.105461	"50f2cf28f6874dee8f9ddb6ec9c2b406"
\.


--
-- Data for Name: runs; Type: TABLE DATA; Schema: agora; Owner: -
--

COPY agora.runs (serial, id, receiver, caller, task, address, parent, key, digest, durable, details, created, deadline, status, worker, job, attempt, crashes, sequence, controls, cancelling, requests, usage, output, error, ended, wakes) FROM stdin;
4	01a2caa8f61d3d19ddbb66972c07cf9a	shop		order	\N	\N	order	ae8df1479ea9f08d4917ae21c9b47ce6	1	{}	1798696400.4137082	11798696400.413708	queued	1	4	\N	0	5	1	0	[{"id":"75f530939333031d5056d820","prompt":"Go?","options":["yes"]}]	{}	\N	\N	\N	0
1	01a2caa8f563eb2654d81ea4b5d1c403	shop		basket	["basket","ann"]	\N	tea	133ae3fcc2c5ea61096168161039d7ea	0	{"recipient":{"type":"basket","key":"ann"},"type":"str"}	1798696400.227036	11798696400.227036	completed	1	1	01a2caa8f599f06cccf9f5e5a7dd614d	0	3	0	0	[]	{}	["tea"]	\N	1798696400.308967	0
5	01a2caa8f664a796ede490d9c27a52ec	shop		lead/payer	["session","","lead/payer","01a2caa8f664781c70a4535b1fe7652c"]	01a2caa8f60784ea5dd93c74d4a02495	c0eba3be3256450c5c1e3e05053693223ffa178407f53642e1ecc7d572bd7168	8977fc77bb585b244f8f3c3d3b3475a8	1	{"unlisted":true,"forOwner":true,"sessionId":"01a2caa8f664781c70a4535b1fe7652c","depth":1,"ancestors":["01a2caa8f60784ea5dd93c74d4a02495"],"budget":{"max_turns":224.0,"max_tool_calls":899.0,"max_children":99,"max_depth":4,"max_concurrent":8}}	1798696400.4847722	11798696400.391344	queued	1	5	\N	0	5	0	0	[{"agent":"payer","tool":"pay","arguments":{},"id":"4721bd9896e683aee97420db","prompt":"May payer call pay with {}?","options":["approve","deny"]}]	{"input_tokens":36,"output_tokens":2,"model_calls":1,"tool_calls":1,"children":0,"estimated":true}	\N	\N	\N	0
2	01a2caa8f5ddc935b4510fdf5bec9e89	shop		echo	["session","","echo","session"]	\N	\N	\N	1	{"sessionId":"session","forOwner":true}	1798696400.3493638	11798696400.349363	completed	1	2	01a2caa8f5e38a7a3edff152e15ffe45	0	5	0	0	[]	{"input_tokens":14,"output_tokens":1,"model_calls":1,"tool_calls":0,"children":0,"estimated":true}	"one"	\N	1798696400.384964	0
3	01a2caa8f60784ea5dd93c74d4a02495	shop		lead	["session","","lead","01a2caa8f6063fe3a7b969cf754e6387"]	\N	lead	f2934d576619a86afd921ab7972af531	1	{"forOwner":true,"sessionId":"01a2caa8f6063fe3a7b969cf754e6387"}	1798696400.3910751	11798696400.391075	queued	1	3	\N	0	9	0	0	[{"run":"01a2caa8f664a796ede490d9c27a52ec","agent":"payer","tool":"pay","arguments":{},"id":"d4153aae5e010029858803b9","prompt":"May payer call pay with {}?","options":["approve","deny"],"child":"01a2caa8f664a796ede490d9c27a52ec"}]	{"input_tokens":143,"output_tokens":14,"model_calls":2,"tool_calls":2,"children":1,"estimated":true}	\N	\N	\N	0
6	01a2caa8f7b313d48d079c7433af48b8	office	ann	claim	\N	\N	claim	e5ec5c0e24892758e5877e49d50cdd1a	1	{"suspends":true,"awaits":null}	1798696400.8194442	11798696400.819445	waiting	2	\N	\N	0	5	0	0	[{"id":"d300434c3dda1f3d87fba091","prompt":"Pay?","options":["yes"],"approvers":["maria"],"expires":6798696400.888546}]	{}	\N	\N	\N	6798696400.888546
7	01a2caa8f8963d53201c2e7dfab29435	shop		basket	["basket","bob"]	\N	aed7fc4aece4ff3a51b83cf376fc6d57de56b16fc92092b7205717266fd9058d	cd88a0d88d8fd4b531fc9169441bad26	0	{"recipient":{"type":"basket","key":"bob"},"type":"str"}	1798696401.0468447	11798696401.046844	queued		7	\N	0	1	0	0	[]	{}	\N	\N	\N	0
8	01a2caa8f8bd0cb88a7cf79411db032f	shop		basket	["basket","bob"]	\N	feafa85c1015e0ddb9a0e921d880a7a8e908f95d373a34750164352d49414bb7	29f3ee2f6499d405887114b891c2d7e5	0	{"recipient":{"type":"basket","key":"bob"},"type":"str"}	1798696401.085394	11798696401.085394	queued		8	\N	0	1	0	0	[]	{}	\N	\N	\N	0
9	01a2caa8f8d2066d331569168d2c260b	shop		basket	["basket","bob"]	\N	bc127d897d281614ef23246585be2544d8743f22af9222161c39a99222dbc540	111ee3fd2ac2e3ef6c10107e8e398097	0	{"recipient":{"type":"basket","key":"bob"},"type":"str"}	1798696401.1063526	11798696401.106352	queued		9	\N	0	1	0	0	[]	{}	\N	\N	\N	0
\.


--
-- Name: procrastinate_events_id_seq; Type: SEQUENCE SET; Schema: agora; Owner: -
--

SELECT pg_catalog.setval('agora.procrastinate_events_id_seq', 24, true);


--
-- Name: procrastinate_jobs_id_seq; Type: SEQUENCE SET; Schema: agora; Owner: -
--

SELECT pg_catalog.setval('agora.procrastinate_jobs_id_seq', 9, true);


--
-- Name: procrastinate_periodic_defers_id_seq; Type: SEQUENCE SET; Schema: agora; Owner: -
--

SELECT pg_catalog.setval('agora.procrastinate_periodic_defers_id_seq', 1, false);


--
-- Name: procrastinate_workers_id_seq; Type: SEQUENCE SET; Schema: agora; Owner: -
--

SELECT pg_catalog.setval('agora.procrastinate_workers_id_seq', 3, true);


--
-- Name: runs_serial_seq; Type: SEQUENCE SET; Schema: agora; Owner: -
--

SELECT pg_catalog.setval('agora.runs_serial_seq', 9, true);


--
-- Name: events events_pkey; Type: CONSTRAINT; Schema: agora; Owner: -
--

ALTER TABLE ONLY agora.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (run, sequence);


--
-- Name: inbox inbox_pkey; Type: CONSTRAINT; Schema: agora; Owner: -
--

ALTER TABLE ONLY agora.inbox
    ADD CONSTRAINT inbox_pkey PRIMARY KEY (run, name);


--
-- Name: journal journal_pkey; Type: CONSTRAINT; Schema: agora; Owner: -
--

ALTER TABLE ONLY agora.journal
    ADD CONSTRAINT journal_pkey PRIMARY KEY (run, name);


--
-- Name: procrastinate_events procrastinate_events_pkey; Type: CONSTRAINT; Schema: agora; Owner: -
--

ALTER TABLE ONLY agora.procrastinate_events
    ADD CONSTRAINT procrastinate_events_pkey PRIMARY KEY (id);


--
-- Name: procrastinate_jobs procrastinate_jobs_pkey; Type: CONSTRAINT; Schema: agora; Owner: -
--

ALTER TABLE ONLY agora.procrastinate_jobs
    ADD CONSTRAINT procrastinate_jobs_pkey PRIMARY KEY (id);


--
-- Name: procrastinate_periodic_defers procrastinate_periodic_defers_pkey; Type: CONSTRAINT; Schema: agora; Owner: -
--

ALTER TABLE ONLY agora.procrastinate_periodic_defers
    ADD CONSTRAINT procrastinate_periodic_defers_pkey PRIMARY KEY (id);


--
-- Name: procrastinate_periodic_defers procrastinate_periodic_defers_unique; Type: CONSTRAINT; Schema: agora; Owner: -
--

ALTER TABLE ONLY agora.procrastinate_periodic_defers
    ADD CONSTRAINT procrastinate_periodic_defers_unique UNIQUE (task_name, periodic_id, defer_timestamp);


--
-- Name: procrastinate_workers procrastinate_workers_pkey; Type: CONSTRAINT; Schema: agora; Owner: -
--

ALTER TABLE ONLY agora.procrastinate_workers
    ADD CONSTRAINT procrastinate_workers_pkey PRIMARY KEY (id);


--
-- Name: records records_pkey; Type: CONSTRAINT; Schema: agora; Owner: -
--

ALTER TABLE ONLY agora.records
    ADD CONSTRAINT records_pkey PRIMARY KEY (kind, key);


--
-- Name: runs runs_id_key; Type: CONSTRAINT; Schema: agora; Owner: -
--

ALTER TABLE ONLY agora.runs
    ADD CONSTRAINT runs_id_key UNIQUE (id);


--
-- Name: runs runs_pkey; Type: CONSTRAINT; Schema: agora; Owner: -
--

ALTER TABLE ONLY agora.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (serial);


--
-- Name: idx_procrastinate_jobs_worker_not_null; Type: INDEX; Schema: agora; Owner: -
--

CREATE INDEX idx_procrastinate_jobs_worker_not_null ON agora.procrastinate_jobs USING btree (worker_id) WHERE ((worker_id IS NOT NULL) AND (status = 'doing'::agora.procrastinate_job_status));


--
-- Name: idx_procrastinate_workers_last_heartbeat; Type: INDEX; Schema: agora; Owner: -
--

CREATE INDEX idx_procrastinate_workers_last_heartbeat ON agora.procrastinate_workers USING btree (last_heartbeat);


--
-- Name: inbox_by_name; Type: INDEX; Schema: agora; Owner: -
--

CREATE INDEX inbox_by_name ON agora.inbox USING btree (name, run);


--
-- Name: procrastinate_events_job_id_fkey_v1; Type: INDEX; Schema: agora; Owner: -
--

CREATE INDEX procrastinate_events_job_id_fkey_v1 ON agora.procrastinate_events USING btree (job_id);


--
-- Name: procrastinate_jobs_id_lock_idx_v1; Type: INDEX; Schema: agora; Owner: -
--

CREATE INDEX procrastinate_jobs_id_lock_idx_v1 ON agora.procrastinate_jobs USING btree (id, lock) WHERE (status = ANY (ARRAY['todo'::agora.procrastinate_job_status, 'doing'::agora.procrastinate_job_status]));


--
-- Name: procrastinate_jobs_lock_idx_v1; Type: INDEX; Schema: agora; Owner: -
--

CREATE UNIQUE INDEX procrastinate_jobs_lock_idx_v1 ON agora.procrastinate_jobs USING btree (lock) WHERE (status = 'doing'::agora.procrastinate_job_status);


--
-- Name: procrastinate_jobs_priority_idx_v1; Type: INDEX; Schema: agora; Owner: -
--

CREATE INDEX procrastinate_jobs_priority_idx_v1 ON agora.procrastinate_jobs USING btree (priority DESC, id) WHERE (status = 'todo'::agora.procrastinate_job_status);


--
-- Name: procrastinate_jobs_queue_name_idx_v1; Type: INDEX; Schema: agora; Owner: -
--

CREATE INDEX procrastinate_jobs_queue_name_idx_v1 ON agora.procrastinate_jobs USING btree (queue_name);


--
-- Name: procrastinate_jobs_queueing_lock_idx_v1; Type: INDEX; Schema: agora; Owner: -
--

CREATE UNIQUE INDEX procrastinate_jobs_queueing_lock_idx_v1 ON agora.procrastinate_jobs USING btree (queueing_lock) WHERE (status = 'todo'::agora.procrastinate_job_status);


--
-- Name: procrastinate_periodic_defers_job_id_fkey_v1; Type: INDEX; Schema: agora; Owner: -
--

CREATE INDEX procrastinate_periodic_defers_job_id_fkey_v1 ON agora.procrastinate_periodic_defers USING btree (job_id);


--
-- Name: records_by_expiry; Type: INDEX; Schema: agora; Owner: -
--

CREATE INDEX records_by_expiry ON agora.records USING btree (expires) WHERE (expires IS NOT NULL);


--
-- Name: records_by_owner; Type: INDEX; Schema: agora; Owner: -
--

CREATE INDEX records_by_owner ON agora.records USING btree (kind, owner, expires);


--
-- Name: runs_by_caller; Type: INDEX; Schema: agora; Owner: -
--

CREATE INDEX runs_by_caller ON agora.runs USING btree (caller, receiver, serial);


--
-- Name: runs_by_key; Type: INDEX; Schema: agora; Owner: -
--

CREATE UNIQUE INDEX runs_by_key ON agora.runs USING btree (key, caller, receiver) WHERE (key IS NOT NULL);


--
-- Name: runs_by_parent; Type: INDEX; Schema: agora; Owner: -
--

CREATE INDEX runs_by_parent ON agora.runs USING btree (parent) WHERE (parent IS NOT NULL);


--
-- Name: runs_ended; Type: INDEX; Schema: agora; Owner: -
--

CREATE INDEX runs_ended ON agora.runs USING btree (ended) WHERE (ended IS NOT NULL);


--
-- Name: runs_open; Type: INDEX; Schema: agora; Owner: -
--

CREATE INDEX runs_open ON agora.runs USING btree (receiver, wakes, address, serial) WHERE (ended IS NULL);


--
-- Name: runs_open_by_caller; Type: INDEX; Schema: agora; Owner: -
--

CREATE INDEX runs_open_by_caller ON agora.runs USING btree (((caller || ''::text)), receiver) WHERE (ended IS NULL);


--
-- Name: procrastinate_jobs procrastinate_jobs_notify_queue_job_aborted_v1; Type: TRIGGER; Schema: agora; Owner: -
--

CREATE TRIGGER procrastinate_jobs_notify_queue_job_aborted_v1 AFTER UPDATE OF abort_requested ON agora.procrastinate_jobs FOR EACH ROW WHEN (((old.abort_requested = false) AND (new.abort_requested = true) AND (new.status = 'doing'::agora.procrastinate_job_status))) EXECUTE FUNCTION agora.procrastinate_notify_queue_abort_job_v1();


--
-- Name: procrastinate_jobs procrastinate_jobs_notify_queue_job_inserted_v1; Type: TRIGGER; Schema: agora; Owner: -
--

CREATE TRIGGER procrastinate_jobs_notify_queue_job_inserted_v1 AFTER INSERT ON agora.procrastinate_jobs FOR EACH ROW WHEN ((new.status = 'todo'::agora.procrastinate_job_status)) EXECUTE FUNCTION agora.procrastinate_notify_queue_job_inserted_v1();


--
-- Name: procrastinate_jobs procrastinate_trigger_abort_requested_events_v1; Type: TRIGGER; Schema: agora; Owner: -
--

CREATE TRIGGER procrastinate_trigger_abort_requested_events_v1 AFTER UPDATE OF abort_requested ON agora.procrastinate_jobs FOR EACH ROW WHEN ((new.abort_requested = true)) EXECUTE FUNCTION agora.procrastinate_trigger_abort_requested_events_procedure_v1();


--
-- Name: procrastinate_jobs procrastinate_trigger_delete_jobs_v1; Type: TRIGGER; Schema: agora; Owner: -
--

CREATE TRIGGER procrastinate_trigger_delete_jobs_v1 BEFORE DELETE ON agora.procrastinate_jobs FOR EACH ROW EXECUTE FUNCTION agora.procrastinate_unlink_periodic_defers_v1();


--
-- Name: procrastinate_jobs procrastinate_trigger_scheduled_events_v1; Type: TRIGGER; Schema: agora; Owner: -
--

CREATE TRIGGER procrastinate_trigger_scheduled_events_v1 AFTER INSERT OR UPDATE ON agora.procrastinate_jobs FOR EACH ROW WHEN (((new.scheduled_at IS NOT NULL) AND (new.status = 'todo'::agora.procrastinate_job_status))) EXECUTE FUNCTION agora.procrastinate_trigger_function_scheduled_events_v1();


--
-- Name: procrastinate_jobs procrastinate_trigger_status_events_insert_v1; Type: TRIGGER; Schema: agora; Owner: -
--

CREATE TRIGGER procrastinate_trigger_status_events_insert_v1 AFTER INSERT ON agora.procrastinate_jobs FOR EACH ROW WHEN ((new.status = 'todo'::agora.procrastinate_job_status)) EXECUTE FUNCTION agora.procrastinate_trigger_function_status_events_insert_v1();


--
-- Name: procrastinate_jobs procrastinate_trigger_status_events_update_v1; Type: TRIGGER; Schema: agora; Owner: -
--

CREATE TRIGGER procrastinate_trigger_status_events_update_v1 AFTER UPDATE OF status ON agora.procrastinate_jobs FOR EACH ROW EXECUTE FUNCTION agora.procrastinate_trigger_function_status_events_update_v1();


--
-- Name: procrastinate_events procrastinate_events_job_id_fkey; Type: FK CONSTRAINT; Schema: agora; Owner: -
--

ALTER TABLE ONLY agora.procrastinate_events
    ADD CONSTRAINT procrastinate_events_job_id_fkey FOREIGN KEY (job_id) REFERENCES agora.procrastinate_jobs(id) ON DELETE CASCADE;


--
-- Name: procrastinate_jobs procrastinate_jobs_worker_id_fkey; Type: FK CONSTRAINT; Schema: agora; Owner: -
--

ALTER TABLE ONLY agora.procrastinate_jobs
    ADD CONSTRAINT procrastinate_jobs_worker_id_fkey FOREIGN KEY (worker_id) REFERENCES agora.procrastinate_workers(id) ON DELETE SET NULL;


--
-- Name: procrastinate_periodic_defers procrastinate_periodic_defers_job_id_fkey; Type: FK CONSTRAINT; Schema: agora; Owner: -
--

ALTER TABLE ONLY agora.procrastinate_periodic_defers
    ADD CONSTRAINT procrastinate_periodic_defers_job_id_fkey FOREIGN KEY (job_id) REFERENCES agora.procrastinate_jobs(id);


--
-- PostgreSQL database dump complete
--


