"""A stand-in for a server with OpenAI's chat API. It cannot see, so a test says what it answers."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Writer(ThreadingHTTPServer):
    """`answer` takes a request's text, and gives a title, a whole content or an HTTP status."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.options = {"writer": self.url, "writer_model": "eye"}
        self.key, self.tokens_an_image, self.answer = None, 64, lambda text: "Building a PC"
        self.checks, self.asked, self.headers = 0, [], []
        self.in_flight = self.most_in_flight = 0
        self.lock = threading.Lock()

    def respond(self, path, headers, request):
        self.headers.append(headers)
        if self.key and headers["Authorization"] != f"Bearer {self.key}":
            return 401, {"error": {"message": f"Incorrect key: {headers['Authorization']}"}}
        if (path, request["model"]) != ("/v1/chat/completions", "eye"):
            return 404, {"error": {"message": f"model {request['model']} not found"}}
        *images, text = request["messages"][0]["content"]
        if images and self.tokens_an_image is None:
            return 400, {"error": {"message": "not a multimodal model"}}
        if not images or all(len(each["image_url"]["url"]) < 5000 for each in images):
            self.checks += 1
            answer = "Colours"
        else:
            self.asked.append(request)
            answer = self.answer(text["text"])
        if isinstance(answer, int):
            return answer, {"error": {"message": "no"}}
        content = json.dumps({"title": answer} if isinstance(answer, str) else answer)
        tokens = len(text["text"].split()) + len(images) * (self.tokens_an_image or 0)
        usage = {"prompt_tokens": tokens, "completion_tokens": 5}
        return 200, {"choices": [{"message": {"content": content}}], "usage": usage}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with self.server.lock:
            self.server.in_flight += 1
            self.server.most_in_flight = max(self.server.most_in_flight, self.server.in_flight)
        status, body = self.server.respond(self.path, self.headers, request)
        with self.server.lock:
            self.server.in_flight -= 1
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After", "1" if status == 429 else "0.01")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def serving():
    with Writer() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
