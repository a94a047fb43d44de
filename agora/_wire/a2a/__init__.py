"""The A2A protocol's objects, and their JSON forms. Our client and our server share them.

A2A spells the same objects in three ways, which we call *dialects*: version 1.0, version 0.3 over
JSON-RPC, and version 0.3 over HTTP+JSON. `reading.py` takes any of them without being told which,
and `writing.py` writes the one that it is asked for. All other code sees only `objects.py`.
"""
