"""A client written from the protocol table in docs/host.md. It imports nothing of swaw's."""

import socket
import struct
import sys


def frame(kind, payload=b"", magic=b"SWAH", version=3, length=None):
    size = len(payload) if length is None else length
    return struct.pack("<4sHHI", magic, version, kind, size) + payload


def string(text):
    units = text.encode("utf-16-le", "surrogatepass")
    return struct.pack("<I", len(units) // 2) + units


def request_payload(user, user_home, words):
    count = struct.pack("<I", len(words))
    return string(user) + string(str(user_home)) + count + b"".join(map(string, words))


class Client:
    def __init__(self, endpoint):
        if sys.platform == "win32":
            self.socket = None
            self.file = open(endpoint, "r+b", buffering=0)  # noqa: SIM115
        else:
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.connect(endpoint)
            self.file = self.socket.makefile("rwb", buffering=0)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.file.close()
        if self.socket:
            self.socket.close()

    def send(self, data):
        while data:
            data = data[self.file.write(data) :]

    def request(self, user_home, *words, user="admin"):
        self.send(frame(1, request_payload(user, user_home, words)))

    def _read(self, size):
        data = b""
        while len(data) < size and (more := self.file.read(size - len(data))):
            data += more
        return data

    def next_frame(self):
        magic, version, kind, length = struct.unpack("<4sHHI", self._read(12))
        assert (magic, version) == (b"SWAH", 3)
        assert 1 <= kind <= 7
        assert length <= 256 * 1024
        return kind, self._read(length)

    def answer(self):
        frames = [self.next_frame()]
        while frames[-1][0] != 4:
            frames.append(self.next_frame())
        return Answer(frames)

    def is_closed(self):
        try:
            return self._read(1) == b""
        except ConnectionError:
            return True


class Answer:
    def __init__(self, frames):
        self.frames = frames
        self.kinds = [kind for kind, _ in frames]
        (self.code,) = struct.unpack("<I", frames[-1][1])

    def of(self, *kinds):
        return b"".join(payload for kind, payload in self.frames if kind in kinds)

    def is_error(self, text):
        assert (self.kinds, self.code) == ([5, 4], 1), self.frames
        message = self.of(5).decode()
        return message.startswith("[ERROR] ") and message.endswith("\r\n") and text in message


def call(endpoint, user_home, *words, user="admin"):
    with Client(endpoint) as client:
        client.request(user_home, *words, user=user)
        answer = client.answer()
        assert client.is_closed()
        return answer
