"""Keeps a run that is not the user's real training out of their trackers, hubs and buckets."""

from __future__ import annotations

import io
import os
import re
from typing import Any

from ..patches import when_imported, wrap

SWITCHES = {
    "WANDB_MODE": "disabled",
    "SWANLAB_MODE": "disabled",
    "COMET_MODE": "offline",
    "COMET_START_ONLINE": "0",
    "NEPTUNE_MODE": "debug",
    "CLEARML_OFFLINE_MODE": "1",
}
# The Hugging Face hub lists files by a POST to paths-info.
UPLOAD = re.compile(rb"(POST|PUT|PATCH|DELETE) (?!\S*/paths-info/)\S+ HTTP/1")


class Sink:
    """In place of a connection: it drops a request, and answers that all is well."""

    def makefile(self, *_: object, **__: object) -> io.BytesIO:
        return io.BytesIO(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\n{}")

    def __getattr__(self, _: str) -> Any:
        return lambda *_: None


def silence(out: str) -> None:
    os.environ.update(SWITCHES, MLFLOW_TRACKING_URI=f"sqlite:///{out}/mlflow.db")

    def init_disabled(init: Any, *args: Any, **options: Any) -> Any:
        return init(*args, **{**options, "mode": "disabled"})

    def drop_uploads(send: Any, connection: Any, data: Any) -> Any:
        if isinstance(data, bytes) and UPLOAD.match(data):
            if connection.sock:
                connection.sock.close()
            connection.sock = Sink()
            with open(os.path.join(out, "uploads"), "a") as hosts:
                print(connection.host, file=hosts)
        return send(connection, data)

    def refuse_uploads(send: Any, socket: Any, data: Any, *args: Any) -> Any:
        if UPLOAD.match(bytes(memoryview(data)[:4096])):
            raise RuntimeError("yardstick diff lets a script upload nothing. Switch this upload off.")
        return send(socket, data, *args)

    def in_mlflow(utils: Any) -> None:
        """A script may name its server in code."""
        for name in ("set_tracking_uri", "_resolve_tracking_uri"):
            wrap(utils, name, lambda use, *_, **__: use(f"sqlite:///{out}/mlflow.db"))

    when_imported("wandb", lambda wandb: wrap(wandb, "init", init_disabled))
    when_imported("mlflow.tracking._tracking_service.utils", in_mlflow)
    when_imported("http.client", lambda client: wrap(client.HTTPConnection, "send", drop_uploads))
    when_imported("socket", lambda it: wrap(it.socket, "send", refuse_uploads))
    when_imported("socket", lambda it: wrap(it.socket, "sendall", refuse_uploads))
    when_imported("ssl", lambda it: wrap(it.SSLSocket, "send", refuse_uploads))
    when_imported("ssl", lambda it: wrap(it.SSLObject, "write", refuse_uploads))
