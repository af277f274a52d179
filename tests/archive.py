"""A stand-in for the ISIC Archive, with the replies that its own client reads."""

import io
import json
import re
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlencode, urlsplit

from PIL import Image

from tests.drawing import lesion

DIAGNOSES = ("Nevus", "Squamous cell carcinoma, NOS", "Dermatofibroma")
PAGE = 4


def picture(name):
    Image.fromarray(lesion(48, 64, seed=int(name[-5:]))).save(content := io.BytesIO(), "JPEG")
    return content.getvalue()


class Archive(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        url, server = urlsplit(self.path), self.server
        server.asked.append(url.path)
        is_image = url.path.startswith("/files/")
        content = picture(url.path) if is_image else self.search(parse_qs(url.query))
        faults = server.faults.get("image" if is_image else "search")
        fault = faults.pop(0) if faults else 200
        if fault == "slow":
            time.sleep(0.5)
            return
        content = {"portal": b"<html>Sign in</html>", "short": content[:99]}.get(fault, content)
        self.send_response(fault if isinstance(fault, int) else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[:99] if fault == "cut" else content)

    def search(self, parameters):
        (query,), first = parameters["query"], int(parameters.get("cursor", [0])[0])
        names, address = re.findall(r"isic_id:(\w+)", query), self.server.address
        following = (
            f"{address}/images/search/?{urlencode({'query': query, 'cursor': first + PAGE})}"
        )
        results = [
            {
                "isic_id": name,
                "attribution": "A clinic",
                "copyright_license": "CC-BY-NC",
                "files": {"full": {"url": f"{address}/files/{name}", "size": len(picture(name))}},
                "metadata": {
                    "acquisition": {},
                    "clinical": {"diagnosis_3": DIAGNOSES[int(name[5:]) % 3], "age_approx": 50},
                },
            }
            for name in names[first : first + PAGE]
        ]
        reply = {"results": results, "next": following if first + PAGE < len(names) else None}
        return json.dumps(reply).encode()


@contextmanager
def mock_archive():
    with ThreadingHTTPServer(("127.0.0.1", 0), Archive) as server:
        server.address, server.asked = f"http://127.0.0.1:{server.server_port}", []
        server.faults = {}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
