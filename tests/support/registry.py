"""The parts of the Schema Registry's REST API that serializers and readers use, on loopback."""

import json
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from confluent_kafka.schema_registry import SchemaRegistryClient
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, timestamp_pb2


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        schema = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        subject = unquote(urlsplit(self.path).path.split("/")[2])
        schemas = self.server.schemas
        for known in schemas:
            if (known["subject"], known["schema"]) == (subject, schema["schema"]):
                return self.answer(200, known)
        version = 1 + sum(known["subject"] == subject for known in schemas)
        place = {"subject": subject, "version": version, "id": len(schemas) + 1}
        schemas.append(schema | place | {"guid": str(uuid.UUID(int=place["id"]))})
        return self.answer(200, schemas[-1])

    def do_GET(self):
        self.server.requests.append(self)
        if self.server.failure:
            return self.answer(self.server.failure, {"error_code": self.server.failure})
        url = urlsplit(self.path)
        for known in self.server.schemas:
            if unquote(url.path) in (
                f"/schemas/ids/{known['id']}",
                f"/schemas/guids/{known['guid']}",
                f"/subjects/{known['subject']}/versions/{known['version']}",
            ):
                if known.get("schemaType") == "PROTOBUF" and "format=serialized" not in url.query:
                    known = known | {"schema": 'syntax = "proto3"; ...'}
                return self.answer(200, known)
        return self.answer(404, {"error_code": 40403, "message": "Schema not found"})

    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextmanager
def mock_registry():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.schemas, server.requests, server.failure = [], [], None
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.client = SchemaRegistryClient({"url": server.url})
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


AVRO_PREDICTION = {
    "type": "record",
    "name": "Prediction",
    "fields": [
        {"name": "id", "type": {"type": "string", "logicalType": "uuid"}},
        {"name": "ts", "type": {"type": "long", "logicalType": "timestamp-micros"}},
        {"name": "prediction", "type": "int"},
        {"name": "score", "type": ["null", "double"]},
        {"name": "country", "type": "string"},
    ],
}


def protobuf_prediction():
    """A message that is nested in the second of its file, and imports another file."""
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
    place = descriptor_pb2.FileDescriptorProto(name="place.proto", package="t", syntax="proto3")
    place.message_type.add(name="Place").field.add(name="country", number=1, type="TYPE_STRING")
    file = descriptor_pb2.FileDescriptorProto(name="events.proto", package="t", syntax="proto3")
    file.dependency.extend(["google/protobuf/timestamp.proto", "place.proto"])
    file.message_type.add(name="Unused")
    message = file.message_type.add(name="Events").nested_type.add(name="Prediction")
    message.oneof_decl.add(name="_score")
    add = message.field.add
    add(name="id", number=1, type="TYPE_STRING")
    add(name="ts", number=2, type="TYPE_MESSAGE", type_name=".google.protobuf.Timestamp")
    add(name="prediction", number=3, type="TYPE_INT32")
    add(name="score", number=4, type="TYPE_DOUBLE", proto3_optional=True, oneof_index=0)
    add(name="place", number=5, type="TYPE_MESSAGE", type_name=".t.Place")
    add(name="features", number=6, type="TYPE_FLOAT", label="LABEL_REPEATED")
    pool.Add(place)
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("t.Events.Prediction"))
