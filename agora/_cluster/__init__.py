"""Many machines: the engine for a PostgreSQL store, on the Procrastinate queue."""
