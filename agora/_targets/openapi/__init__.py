"""An ordinary HTTP service as a target. The operations in its specification are the typed tasks.

Theory of operation
-------------------

A specification may be megabytes long, and most programs call a few of its operations. So discovery
only lists them, and an operation is read when it is first needed. One that cannot be read then
fails alone.

Reading, in order:

    sources.py        Fetches the specification from a URL, a path or a dict.
    loading.py        Parses it within the limits, and joins its files into one document.
    specification.py  Lists its operations, follows its references, and gives the base path.
    swagger.py        Rewrites an operation of Swagger 2.0 as OpenAPI 3, so the rest know one form.
    schemas.py        Turns its schemas into JSON Schema 2020-12.
    operation.py      Makes one task of an operation's parameters, body and replies.

Calling, in order:

    target.py         The `Target`, which takes the steps below.
    request.py        Puts each argument in its place, spelt by `styles.py` and `bodies.py`.
    service.py        Adds the base path, and the credentials that `security.py` chooses.
    ../http/origin.py Sends the request, and repeats it if that is safe.
    replies.py        Turns the reply into a result or an error.

A specification is a peer's text. It chooses paths, and never the origin to which a call or a
credential goes. Only the user does that.
"""
