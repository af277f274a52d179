import asyncio
import gc
import re
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from PIL import Image
from starlette.testclient import TestClient

from skin_models.analysis.specimen import Specimen
from skin_models.classroom.case_sets import editing, new_set
from skin_models.classroom.library import Library
from skin_models.errors import BusyError
from skin_models.models.weights import shared_trained
from skin_models.render import figures
from skin_models.runs import supervisor
from skin_models.ui import routes, workroom
from skin_models.ui.access import Access
from skin_models.ui.site import Site
from skin_models.ui.visit import Visit
from skin_models.ui.workroom import Urgency, Workroom
from tests.drawing import lesion

FOR_THE_TEACHER = [
    *(f"POST /train/{end}" for end in ("dataset", "dataset/library", "dataset/columns", "start")),
    *(f"POST /train/{end}" for end in ("examples", "permission", "dataset/zip?name=a")),
    *(f"POST /train/runs/{end}" for end in ("x/stop", "x/resume", "x/delete", "import?name=a")),
    *(f"GET /train/{end}" for end in ("dataset", "dataset/problems", "runs/x/zip")),
    *(f"POST /{end}" for end in ("sets/new", "sets/add", "sets/delete", "cases/download")),
    *(f"POST /round/{end}" for end in ("start", "go/1", "end")),
    *(f"GET /{end}" for end in ("sets", "round/stage", "round/tally", "round/votes")),
]


@pytest.fixture
def site(clinic, home, monkeypatch):
    monkeypatch.setenv("SKIN_MODELS_PASSWORD", "pässword")
    with closing(Site(Access("127.0.0.1"))) as site:
        site.shelf.library = Library.open(clinic)
        yield site


def client(site, name="student", address="http://127.0.0.1"):
    return TestClient(routes.build_routes(site), address, headers={"X-Visitor": name})


@pytest.fixture
def teacher(site):
    signing_in = client(site, "teacher")
    reply = signing_in.post("/sign-in", json={"password": "pässword"})
    signing_in.headers["X-Teacher"] = re.search(r'data-signed-in="(.+)"', reply.text)[1]
    return signing_in


def test_the_server_refuses_a_student_every_one_of_the_teachers_controls(site, teacher, clinic):
    student = client(site)
    for request in FOR_THE_TEACHER:
        assert student.request(*request.split(), json={}).status_code == 403, request
    assert teacher.post("/train/dataset", json={"path": f' "{clinic}"'}).status_code == 200
    assert str(clinic.parent.parent) not in student.get("/train/runs").text


def test_guessing_the_password_is_slowed(site):
    said = [client(site).post("/sign-in", json={"password": "x"}).text for _ in range(6)]
    assert ["too many" in text for text in said] == [False] * 5 + [True]


def test_an_unshared_app_trusts_only_its_own_page_on_this_computer(home):
    site = Site(Access("127.0.0.1"))
    assert client(site).get("/train/dataset").status_code == 200
    assert client(site, address="http://rebound.example").get("/cases").status_code == 403
    assert client(site).get("/train/dataset", headers={"X-Forwarded-For": "x"}).status_code == 403
    another_sites_form = TestClient(routes.build_routes(site), "http://127.0.0.1")
    assert another_sites_form.post("/train/permission", json={}).status_code == 403
    assert client(site).post("/quiz/case", content=bytes(2**21)).status_code == 413


def test_sharing_invents_a_password_but_a_space_without_one_has_no_teacher(monkeypatch):
    assert len(Access("0.0.0.0").password) > 12
    monkeypatch.setenv("SPACE_ID", "someone/space")
    visitor = client(Site(Access("0.0.0.0")))
    assert visitor.post("/sign-in", json={"password": ""}).status_code == 400
    assert visitor.get("/train/dataset").status_code == 403


def test_students_queue_only_quick_runs_on_the_library_once_allowed(site, teacher, monkeypatch):
    monkeypatch.setattr(supervisor.Supervisor, "_advance", lambda _: None)
    student, wanted = client(site), {"model": "lstm-cnn", "minutes": "999", "epochs": "3"}
    assert "data-again" in student.get("/train/permission").text
    teacher.post("/train/permission", json={"allowed": "on"})
    assert student.get("/train/permission").headers["X-Changed"] == "permission"
    assert student.post("/train/start", json=wanted | {"recipe": "full"}).status_code == 400
    assert student.post("/train/start", json=wanted | {"starting_weights": "x"}).status_code == 204
    assert "in the queue already" in student.post("/train/start", json=wanted).text
    (order,) = site.supervisor.waiting
    job = order.run.record.job
    assert (job.minutes, job.plan.settings, job.public) == (None, {"epochs": "3"}, True)
    assert job.plan.recipe.starting_weights == "shipped"


def test_the_quiz_gives_nothing_away_until_the_last_answer(site):
    student, library = client(site), site.shelf.library
    pages = set()
    for name in "abcdefgh":
        text = client(site, name).post("/quiz/case", json={}).text
        key = re.search(r'name="case" value="(\w+)"', text)[1]
        assert key in library.untrained
        assert key not in library.showcase
        pages.add(re.sub(f"{key}|back|face", "", text))
    assert len(pages) == 1
    move = {"case": key, "first": "NV", "model": "lstm-cnn"}
    advised = student.post("/quiz/answer", json=move).text
    assert not re.search("secret|reference diagnosis|histology", advised)
    assert "histology" in student.post("/quiz/answer", json=move | {"final": "NV"}).text
    assert 'name="first" value="NV"' in student.post("/quiz/case", json=move).text
    trained_on = {"case": library.by_stem["mel-secret-1"]}
    assert student.post("/quiz/answer", json=move | trained_on).status_code == 400


def test_the_quiz_withholds_a_running_rounds_cases_from_students(site, teacher):
    student, key = client(site), next(iter(site.shelf.library.for_the_quiz))
    with editing(set_id := new_set("Week 1")) as case_set:
        case_set.notes[key] = "See the lacunae"
    move = {"set": set_id, "case": key, "first": "NV", "final": "NV", "model": "lstm-cnn"}
    teacher.post("/round/start", json={"set": set_id})
    assert key in teacher.post("/quiz/case", json={"set": set_id}).text
    for address in ("/quiz/case", "/quiz/answer"):
        assert "class round is using" in student.post(address, json=move).text
    teacher.post("/round/end", json={})
    assert key in student.post("/quiz/case", json={"set": set_id}).text


def test_a_set_keeps_its_order_its_notes_and_cases_of_other_libraries(site, teacher, two_colours):
    set_id = re.search(
        r'value="(\w+)" selected', teacher.post("/sets/new", json={"name": "<a>"}).text
    )[1]
    first, second = list(site.shelf.library.cases)[:2]
    for action, key in (("add", first), ("add", second), ("up", second)):
        teacher.post(f"/sets/{action}", json={"set": set_id, "case": key, f"note {first}": "<b>"})
    teacher.post("/round/start", json={"set": set_id})
    assert site.round.notes == {second: "", first: "<b>"}
    assert "&lt;b&gt;" in teacher.post("/round/go/7", json={}).text
    teacher.post("/round/go/4", json={})
    assert "Voting has closed" in client(site).get("/round/ballot").text
    site.shelf.library = Library.open(two_colours)
    teacher.post("/sets/notes", json={"set": set_id})
    assert teacher.get("/sets").text.count("In another library") == 2


def test_what_if_does_not_offer_a_deleted_run(site):
    assert "run:gone" not in client(site).get("/what-if?model=run:gone").text


def test_an_image_is_reachable_only_by_its_token_and_goes_with_its_visit(site):
    visit = Visit(Specimen(lesion()), "name.jpg")
    token, analysis = visit.token, weakref.ref(visit.analysis(shared_trained("lstm-cnn")))
    assert client(site).get("/analysis/spectrum", params={"image": token}).status_code == 200
    assert client(site).get("/analysis/spectrum", params={"image": "guess"}).status_code == 400
    del visit
    gc.collect()
    assert analysis() is None
    assert "no longer here" in client(site).get("/analysis/spectrum", params={"image": token}).text


def test_a_saved_view_names_its_model_and_keeps_its_notices_and_credit(site, monkeypatch):
    drawn = []
    monkeypatch.setattr(
        figures, "figure", lambda *given: drawn.append(given) or Image.new("L", (1, 1))
    )
    blank = Visit(Specimen(np.full((300, 400, 3), 200, np.uint8)), "blank.png")
    synthetic = Visit(Specimen(lesion(), "synthetic"), "drawn")
    for view, visit in (("grad-cam", blank), ("spectrum", synthetic)):
        asked = f"image={visit.token}&model=lstm-cnn&force=true&label=NV"
        client(site).get(f"/analysis/picture/{view}?{asked}&label=MEL")
    (heatmap, _, _), (spectrum, _, footer) = drawn
    assert heatmap.panels[0].label == "Melanoma"
    assert "LSTM-CNN" in heatmap.title
    assert "classified anyway" in heatmap.reading
    assert "LSTM-CNN" not in spectrum.title
    assert "A synthetic picture" in footer


def test_answers_go_first_and_a_full_queue_is_told_politely(monkeypatch):
    monkeypatch.setattr(workroom, "MOST_WAITING", 2)
    monkeypatch.setattr(Workroom, "_work", lambda _: None)
    room, done = Workroom(), []

    async def crowd():
        urgencies = Urgency.PICTURE, Urgency.ANSWER, Urgency.ANSWER
        jobs = [asyncio.create_task(room.do(u, lambda u=u: done.append(u))) for u in urgencies]
        await asyncio.sleep(0)
        with pytest.raises(BusyError, match="try again in a moment"):
            await room.do(Urgency.ANSWER, list)
        for _ in jobs:
            workroom._run(*room._jobs.get()[2:])
        await asyncio.gather(*jobs)

    with ThreadPoolExecutor(1) as pool:  # Playwright may have a loop running on this thread.
        pool.submit(asyncio.run, crowd()).result()
    assert done == [Urgency.ANSWER, Urgency.ANSWER, Urgency.PICTURE]
