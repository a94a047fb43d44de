"""A loopback server that judges requests by a specification: `server.py SPEC.json PORT`.

It runs in an environment with no Agora. The specification itself is not validated, since many
published ones are invalid.

A request gets 204 if it is accepted, and otherwise 400. `GET /_verdict` then gives the details.
"""

import importlib
import json
import logging
import sys
import warnings
from pathlib import Path

from werkzeug import Request, Response
from werkzeug.serving import make_server


def _judge(validator, request: Request) -> dict[str, str]:
    try:
        return {"outcome": "accepted", "detail": f"{request.method} {validator.check(request)}"}
    except validator.refusals as error:
        return {"outcome": "refused", "detail": f"{error} {error.__cause__ or ''}"}
    except Exception as error:
        return {"outcome": "not judged", "detail": repr(error)}


def _forbid_connections(event: str, _: tuple) -> None:
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise PermissionError("A validator must fetch nothing")


def main(spec: str, port: str) -> None:
    warnings.simplefilter("ignore")
    logging.disable()
    verdicts = []

    @Request.application
    def answer(request: Request) -> Response:
        if request.path == "/_verdict":
            return Response(json.dumps(verdicts.pop() if verdicts else None))
        verdicts[:] = [_judge(validator, request)]
        return Response(status=204 if verdicts[0]["outcome"] == "accepted" else 400)

    server = make_server("127.0.0.1", int(port), answer)
    sys.addaudithook(_forbid_connections)
    document = json.loads(Path(spec).read_text())
    # Only one is imported, since bravado-core fails on the metaschemas that openapi-core registers.
    module = importlib.import_module("swagger2" if "swagger" in document else "openapi3")
    validator = module.Validator(document)
    server.serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
