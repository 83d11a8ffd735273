"""A package index on loopback, with tiny wheels that are made on the spot."""

import contextlib
import functools
import http.server
import threading
import zipfile


def header(*dependencies, more=""):
    listed = ", ".join(f'"{one}"' for one in dependencies)
    return f"# /// script\n# dependencies = [{listed}]\n{more}# ///\n"


class PackageIndex:
    """`requests` are the paths that were asked for. Clearing `is_open` holds every answer back."""

    def __init__(self, root):
        self._root = root
        self.requests = []
        self.was_asked, self.is_open = threading.Event(), threading.Event()
        self.is_open.set()

    def add(self, name, version):
        """A package whose module has its version as `VERSION`."""
        info = f"{name}-{version}.dist-info"
        files = {
            f"{name}.py": f"VERSION = {version!r}\n",
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"{info}/RECORD": "",
        }
        (self._root / name).mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(
            self._root / name / f"{name}-{version}-py3-none-any.whl", "w"
        ) as wheel:
            for path, text in files.items():
                wheel.writestr(path, text)

    @contextlib.contextmanager
    def served(self):
        index = self

        class Handler(http.server.SimpleHTTPRequestHandler):
            def send_head(self):
                index.requests.append(self.path)
                index.was_asked.set()
                index.is_open.wait()
                return super().send_head()

            def log_message(self, *_):
                pass

        handler = functools.partial(Handler, directory=str(self._root))
        with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            self.url = f"http://127.0.0.1:{server.server_port}/"
            try:
                yield self
            finally:
                self.is_open.set()
                server.shutdown()
