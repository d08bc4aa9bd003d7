"""A stand-in for Confluent's Schema Registry, with the part of its REST API that readers and writers use."""

import json
import re
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

Answer = tuple[int, Any]


def error(code: int, message: str) -> Answer:
    return int(str(code)[:3]), {"error_code": code, "message": message}


def unreadable_fields(new: Any, old: Any) -> list[str]:
    """The one rule of backward compatibility that it checks: a new field needs a default."""
    known = {field["name"] for field in old.get("fields", [])}
    return [
        field["name"]
        for field in new.get("fields", [])
        if "default" not in field and not known & {field["name"], *field.get("aliases", [])}
    ]


class SchemaRegistry:
    def __init__(self, authorization: str | None = None, certificate: Path | None = None) -> None:
        """`authorization` is the header that it demands. `certificate` is a PEM file that has the key too."""
        self.authorization = authorization
        self.checks_compatibility = False
        self.outage = False
        self.requests: list[str] = []
        self.schemas: list[dict[str, Any]] = []
        self.subjects: dict[str, list[int]] = {}
        self.lock = threading.Lock()
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server.server_port}"

    def __enter__(self) -> "SchemaRegistry":
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.server.shutdown()
        self.server.server_close()

    def _handler(self) -> type[BaseHTTPRequestHandler]:
        registry = self

        class Handler(BaseHTTPRequestHandler):
            def serve(self) -> None:
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                with registry.lock:
                    status, answer = registry._answer(self.command, urlsplit(self.path).path, body, self.headers)
                text = json.dumps(answer).encode()
                self.send_response(status)
                self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
                self.send_header("Content-Length", str(len(text)))
                self.end_headers()
                self.wfile.write(text)

            do_GET = do_POST = serve

            def log_message(self, *_: Any) -> None:
                pass

        return Handler

    def _answer(self, method: str, path: str, body: bytes, headers: Any) -> Answer:
        self.requests.append(request := f"{method} {path}")
        if self.outage:
            return error(50003, "Error while forwarding the request to the leader")
        if self.authorization and headers.get("Authorization") != self.authorization:
            return error(401, "Unauthorized")
        if method == "POST" and "json" not in headers.get("Content-Type", ""):
            return error(415, "HTTP 415 Unsupported Media Type")
        if found := re.fullmatch(r"GET /schemas/ids/(\d+)", request):
            known = 0 < int(found[1]) <= len(self.schemas)
            return (200, self.schemas[int(found[1]) - 1]) if known else error(40403, "Schema not found")
        if found := re.fullmatch(r"GET /subjects/([^/]+)/versions/(\d+|latest)", request):
            return self._version(unquote(found[1]), found[2])
        if found := re.fullmatch(r"POST /subjects/([^/]+)(/versions)?", request):
            return (self._register if found[2] else self._look_up)(unquote(found[1]), self._entry(json.loads(body)))
        return error(404, "HTTP 404 Not Found")

    @staticmethod
    def _entry(request: dict[str, Any]) -> dict[str, Any]:
        entry = {key: request[key] for key in ("schema", "schemaType", "references") if request.get(key)}
        if entry.get("schemaType", "AVRO") == "AVRO":
            entry.pop("schemaType", None)
            entry["schema"] = json.dumps(json.loads(entry["schema"]), separators=(",", ":"))
        return entry

    def _version(self, subject: str, version: str) -> Answer:
        if not (ids := self.subjects.get(subject)):
            return error(40401, f"Subject '{subject}' not found.")
        number = len(ids) if version == "latest" else int(version)
        if not 0 < number <= len(ids):
            return error(40402, f"Version {version} not found.")
        return 200, {"subject": subject, "version": number, "id": ids[number - 1], **self.schemas[ids[number - 1] - 1]}

    def _look_up(self, subject: str, entry: dict[str, Any]) -> Answer:
        if subject not in self.subjects:
            return error(40401, f"Subject '{subject}' not found.")
        for version, schema_id in enumerate(self.subjects[subject], 1):
            if self.schemas[schema_id - 1] == entry:
                return self._version(subject, str(version))
        return error(40403, "Schema not found")

    def _register(self, subject: str, entry: dict[str, Any]) -> Answer:
        if (found := self._look_up(subject, entry))[0] == 200:
            return 200, {"id": found[1]["id"]}
        ids = self.subjects.setdefault(subject, [])
        if ids and self.checks_compatibility:
            latest = self.schemas[ids[-1] - 1]
            if fields := unreadable_fields(json.loads(entry["schema"]), json.loads(latest["schema"])):
                return error(409, f"Schema being registered is incompatible with an earlier schema: {fields}")
        if entry not in self.schemas:
            self.schemas.append(entry)
        ids.append(self.schemas.index(entry) + 1)
        return 200, {"id": ids[-1]}
