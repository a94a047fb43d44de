"""Procrastinate alone, with a task that does nothing. As a program, it is the worker."""

import os

import procrastinate


def make_app(connector, url):
    # By default the path begins with the role's name, which is also the name of our schema.
    alone = {"options": "-c search_path=public"}
    app = procrastinate.App(connector=connector(conninfo=url, kwargs=alone))
    return app, app.task(name="nothing")(nothing)


def nothing():
    pass


if __name__ == "__main__":
    make_app(procrastinate.PsycopgConnector, os.environ["DATABASE"])[0].run_worker()
