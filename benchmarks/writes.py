"""Single-link POSTs at 32 connections, against FastAPI and SQLAlchemy committing each one."""

from benchmarks import service
from benchmarks.report import duration, figure

CASES = ["sqlite", "postgres"]
SECONDS = 5


def request(path):
    link = """{"user":"u%d","item":"i%d"}"""
    body = f"""string.format('{{"links":[{link}]}}', math.random(20000), math.random(5000))"""
    return f'wrk.format("POST", "{path}/links", {{["Content-Type"] = "application/json"}}, {body})'


def run(kind):
    with service.database(kind) as url, service.Peer("store", url) as peer:
        theirs = max(
            service.wrk(peer, request(route), SECONDS // 2)[0] for route in ("/inline", "/threaded")
        )
    with service.database(kind) as url, service.pinned_server(url) as server:
        rate, p99, _ = service.wrk(server, request(service.PATH), SECONDS)
    text = (
        f"{rate:,.0f}/s against {theirs:,.0f}/s: {rate / theirs:.2f}× (target 2×); p99"
        f" {duration(p99)}"
    )
    figure(kind, text, rate >= 2 * theirs)
