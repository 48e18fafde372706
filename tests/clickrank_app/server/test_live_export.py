"""A real export with live counts and a side table, in the server."""

import json
import threading

import pytest

from clickrank.config.load import validate
from clickrank_app.server.export import load_export
from clickrank_app.server.service import Service
from tests.clickrank_app.server.fakes import PREDICT, fake_server
from tests.clickrank_app.server.live_site import tell
from tests.trainer.live_export import CONFIG, START, write_live_export

NEXT_DAY = START // 1000 + 86_400


class Export:
    def __init__(self, model):
        self.model, self.may_score = lambda: model, threading.Event()


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    return Export(load_export(write_live_export(str(tmp_path_factory.mktemp("live"))), 1))


def serve(export, table, clock):
    settings = CONFIG.model_dump(mode="json") | {"name": "ads", "serving": {"feedback": {"clock": clock}}}
    settings["data"]["side_tables"]["items"]["path"] = str(table)
    return fake_server(Service(validate(settings)), scorer=export)


def scores(server, *rows, second=0):
    body = {"request_id": second, "context": {"user": "u1", "time": NEXT_DAY + second}, "instances": rows}
    return server.http.post(PREDICT, content=json.dumps(body)).raise_for_status().json()["predictions"]


def test_an_item_that_is_clicked_rises_to_the_top(export, tmp_path):
    with serve(export, tmp_path / "none.csv", "requests") as server:
        items = [{"item": f"i{n}"} for n in range(8)]
        before = scores(server, *items)
        last = before.index(min(before))
        for second in range(60, 1500, 90):
            after = scores(server, *items, second=second)
            tell(server, {"request_id": second, **items[last]})
    assert after.index(max(after)) == last


def test_the_request_wins_over_a_new_catalogue_which_wins_over_the_export(export, tmp_path):
    with serve(export, table := tmp_path / "items.csv", "wall") as server:
        own = {"price": 500, "brand": "b", "tags": ["z"]}
        exported, sent, other = scores(server, {"item": "i0"}, {"item": "i0"} | own, {"item": "i1"})
        assert exported != sent

        def after(text):
            table.write_text(text)
            for _ in range(2):
                server.service.catalogue.poll()
            old = {"item": "i0", "price": 1, "brand": "a", "tags": ["x", "y"]}
            return scores(server, {"item": "i0"}, old, {"item": "i1"})

        assert after("item,price,brand,tags\ni0,500,b,z\n") == pytest.approx(
            [sent, exported, other], abs=1e-6
        )
        assert after("item,price,brand,tags\ni0,1,a,x\ni0,2,a,x\n")[0] == pytest.approx(sent, abs=1e-6)


def test_an_id_that_every_row_repeats_is_packed_once_and_scores_alike(export):
    signature, items = export.model().signatures["serving_default"], ["i0", "i1", "i1", "i0"]
    repeated, mixed = (
        signature.pack({"user": ["u1", u, "u1", "u1"], "item": items}, 4) for u in ("u1", "u2")
    )
    assert (len(repeated.ids("user")), len(mixed.ids("user"))) == (1, 4)
    first, second = signature.score(repeated), signature.score(mixed)
    assert first[[0, 2, 3]] == pytest.approx(second[[0, 2, 3]], rel=1e-6) and first[1] != second[1]
