"""Procrastinate alone, with a task that does nothing. As a program, it is the worker."""

import os

import procrastinate


def make_app(connector, url):
    app = procrastinate.App(connector=connector(conninfo=url))
    return app, app.task(name="nothing")(nothing)


def nothing():
    pass


if __name__ == "__main__":
    make_app(procrastinate.PsycopgConnector, os.environ["DATABASE"])[0].run_worker()
