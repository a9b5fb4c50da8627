"""What the Data page shows of an export, and how large an upload may be."""

import tomllib

from lm3l.core.limits import MAX_FILE_BYTES, MAX_UNPACKED_BYTES
from tests.conftest import ROOT
from tests.preprocessing.helpers import zipped


def test_an_order_of_bands_is_shown_and_can_be_changed(dashboard):
    content = (ROOT / "tests" / "exports" / "money_bands.csv").read_bytes()
    dashboard.go_to("data").upload_plain("bands.csv", content)
    dashboard.set("selectbox", "one-column", "income")
    order = ["Under $2,000", "$2,000 - $3,499", "$3,500 - $4,999", "$5,000 or more"]
    assert dashboard.control("multiselect", "levels-income").value == order
    before = dashboard.metric("Clashing pairs")
    dashboard.set("multiselect", "levels-income", order[::-1])
    assert dashboard.metric("Clashing pairs") != before


def test_a_zip_offers_its_tables_and_not_rated_is_named(dashboard):
    ratings = (ROOT / "tests" / "exports" / "not_rated.csv").read_bytes()
    dashboard.go_to("data").upload("two.zip", zipped(**{"a.csv": [ratings], "b.csv": [b"x,y"]}))
    assert dashboard.control("selectbox", "reading-sheet").options == ["a.csv", "b.csv"]
    assert "`NR` was read as a gap" in dashboard.set("selectbox", "reading-sheet", "a.csv").text


def test_a_blank_in_a_category_changes_the_counts_only_where_the_caption_says_so(dashboard):
    def rows_used():
        roles = ("non-monotonic", "ignore")
        return [dashboard.mark("pet", role).metric("Rows used") for role in roles]

    content = "x,pet,grade\n1,cat,1\n3,,1\n2,dog,2\n4,cat,2\n"
    dashboard.go_to("data").upload("pets.csv", content).mark("x", "direct")
    assert (rows_used(), "drops its row" in dashboard.text) == (["4", "4"], False)
    dashboard.upload_plain("pets.csv", content)
    assert (rows_used(), "drops its row" in dashboard.text) == (["3", "4"], True)


def test_the_server_takes_the_largest_study_and_a_table_keeps_its_own_limit(dashboard):
    settings = tomllib.loads((ROOT / ".streamlit" / "config.toml").read_text(encoding="utf-8"))
    assert settings["server"]["maxUploadSize"] * 2**20 == MAX_UNPACKED_BYTES
    uploader = dashboard.go_to("data").app.file_uploader[0]
    assert uploader.proto.max_upload_size_mb * 2**20 == MAX_FILE_BYTES
