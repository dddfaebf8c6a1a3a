"""An S3 server and a web server on loopback, which can be told to fail. Run as: servers.py [FOLDER].

GDAL holds the interpreter's lock while it opens a file, so the servers are processes of their own.
"""

import collections
import contextlib
import json
import socket
import subprocess
import sys
import threading
import urllib.request


class Failing:
    """Fails the first `times` of each distinct request whose path and range hold `only`."""

    def __init__(self, app):
        self.app, self.plan, self.seen = app, {}, collections.Counter()

    def __call__(self, environ, respond):
        if environ["PATH_INFO"] == "/_plan":
            failed = sum(min(count, self.plan["times"]) for count in self.seen.values())
            self.plan = json.loads(environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"])))
            self.seen.clear()
            respond("200 OK", [])
            return [str(failed).encode()]
        if self.plan.get("public") and "HTTP_AUTHORIZATION" in environ:
            respond("403 Forbidden", [])
            return []
        if self.plan.get("public"):
            environ["HTTP_AUTHORIZATION"] = "AWS4-HMAC-SHA256 Credential=test/20200101/us-east-1/s3/aws4_request"
        request = " ".join(environ.get(key, "") for key in ("REQUEST_METHOD", "RAW_URI", "HTTP_RANGE"))
        fault = self.plan.get("fault")
        if not fault or self.plan["only"] not in request:
            return self.app(environ, respond)
        self.seen[request] += 1
        if self.seen[request] > self.plan["times"]:
            return self.app(environ, respond)
        if isinstance(fault, int):
            respond(f"{fault} Failed", [])
            return []
        return self.broken(environ, b"".join(self.app(environ, respond)), fault)

    def broken(self, environ, body, fault):
        if fault == "cut short":
            yield body[: len(body) // 2]
        environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)


class Server:
    def __init__(self, host):
        self.host, self.url = host, f"http://{host}"

    def plan(self, **plan):
        """Returns how many requests failed under the last plan."""
        with urllib.request.urlopen(f"{self.url}/_plan", json.dumps(plan).encode()) as answer:
            return int(answer.read())

    @contextlib.contextmanager
    def failing(self, fault, times=1, only=""):
        self.plan(fault=fault, times=times, only=only)
        try:
            yield
        finally:
            failed = self.plan()
        assert failed


@contextlib.contextmanager
def serving(*folder):
    command = [sys.executable, "-P", __file__, *map(str, folder)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield Server(f"127.0.0.1:{int(process.stdout.readline())}")
        finally:
            process.kill()


if __name__ == "__main__":
    import flask
    import werkzeug.serving

    if len(sys.argv) > 1:
        app = flask.Flask("files", static_folder=sys.argv[1], static_url_path="")
    else:
        from moto.server import create_backend_app

        app = create_backend_app("s3")
    server = werkzeug.serving.make_server("127.0.0.1", 0, Failing(app), threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.port, flush=True)
    sys.stdin.read()
