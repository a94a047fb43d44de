"""An instant model behind OpenAI's API: `python model.py PORT`.

Told a number, it calls `add` until that many turns have passed, and then says "done".
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USAGE = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}


class Model(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        wanted = int(next(m["content"] for m in request["messages"] if m["role"] == "user"))
        turn = 1 + sum(m["role"] == "tool" for m in request["messages"])
        message, finish = {"role": "assistant", "content": "done"}, "stop"
        if turn < wanted:
            function = {"name": "add", "arguments": json.dumps({"a": turn, "b": 1})}
            call = {"index": 0, "id": f"call_{turn}", "type": "function", "function": function}
            message, finish = (
                {"role": "assistant", "content": None, "tool_calls": [call]},
                "tool_calls",
            )
        streamed = request.get("stream")
        choice = {"index": 0, "finish_reason": finish, "delta" if streamed else "message": message}
        head = {"id": "c", "object": "chat.completion", "created": 1, "model": "m"}
        text = json.dumps({**head, "choices": [choice], "usage": USAGE})
        body = (f"data: {text}\n\ndata: [DONE]\n\n" if streamed else text).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if streamed else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Model).serve_forever()
