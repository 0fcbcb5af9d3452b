from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecache.config.errors import UserError
from forecache.model.forecast.table import LARGEST_FILE, is_table, read_table

CLEAN = {"2026-02-01": 980, "2026-02-02": 1234, "2026-02-03": 0}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "counts.csv"

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        series, _ = read_table(path)
        return {date.fromordinal(day).isoformat(): pages for day, pages in zip(*series, strict=True)}

    return read


@pytest.mark.parametrize(
    "text",
    [
        "2026-02-01,980\n2026-02-02,1234\n2026-02-03,0",
        "\ufeffDate,Total crawl requests,Total download size (Bytes),Average response time (ms)\r\n"
        '2/3/26,0,0,\r\n2/2/26,"1,234",46000,210\r\n2/1/26,980,45000,190\r\n',
        "sep=;\nStand 05.02.2026;;\n\nDatum;Größe (Byte);Crawling-Anfragen insgesamt\n"
        "01.02.2026;9;980\n;;\n02.02.2026;9;1.234\n03.02.2026;9;0\nSumme;27;2.214\n",
        "Date;Demandes\n01/02/2026 00:00;980,00\n02/02/2026 00:00;1\u202f234,00\n03/02/2026 00:00;0,00\n",
        "日付\tクロール リクエストの合計数\n2026年2月1日\t980\n2026年2月2日\t1234\n2026年2月3日\t0\n",
        "날짜,요청\n2026. 2. 1.,980\n2026. 2. 2.,1234\n2026. 2. 3.,0\n",
        "التاريخ,الطلبات\n\u200f١/٢/٢٠٢٦,٩٨٠\n\u200f٢/٢/٢٠٢٦,١٬٢٣٤\n\u200f٣/٢/٢٠٢٦,٠\n",
        "วันที่,คำขอ\n1/2/2569,980\n2/2/2569,1234\n3/2/2569,0\n",
        ',day,n\n0,"Feb 1, 2026",980.0\n1,"Feb 2, 2026",1234.0\n2,"Feb 3, 2026",0.0\n',
        "n,day\n980,1-Feb-26\n1234,2-Feb-26\n0,3-Feb-26\n,4-Feb-26\n",
        "day,n\n46054,980\n46055,1234\n46056,0\n46056,0\n",
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_counts(read, text):
    assert read(text) == CLEAN


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no row has a date and a count"),
        ("date,pages\n2026-02-01,many\n2026-02-02,5", "line 2: 'many' is not a count"),
        ("date,pages\n2026-02-01,5\n2026-02-02,-5", "line 3: '-5' is not a count"),
        ("date,pages\n2026-02-01,5\n2026-02-30,5", "line 3: '2026-02-30' is not a date"),
        ("date,pages\n2026-02-01,5\n####,5\n2026-02-03,5", "line 3: '####' is not a date"),
        ("date,pages\n2026-02-01,5\n2026-02-01,6", "line 3: .* comes again"),
        ("date,pages\n01/02/2026,5\n05/07/2026,6", "two different dates"),
        ("date,pages\n2026-02-01,1,234", "line 2: has more cells"),
        ("date,pages\n2026-02-01,1e99", "too large"),
        ("date,pages\n2026-02-01,5\n2026-02-02,\x1b[2J", r"'\\x1b\[2J'"),
        ("date,pages\n2026-02-01,5".encode("utf-16"), "not UTF-8"),
        (b"PK\x03\x04", "archive"),
        (b"\n" * (LARGEST_FILE + 1), "too large"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_cannot_be_read_for_certain_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(UserError, match=cause):
        read(content)


@given(st.lists(st.sampled_from([*'019,;./-" \n\r\t\0x²', "2026-02-01", "1/2/26", "46054", "pages"])))
def test_any_text_is_read_or_refused(read, pieces):
    try:
        assert all(pages >= 0 for pages in read("".join(pieces)).values())
    except UserError as error:
        assert "counts.csv" in str(error)


def test_a_table_is_told_from_a_log_by_its_content(tmp_path):
    path = tmp_path / "data.txt"
    path.write_text("date;pages\n2026-02-01;5\n")
    assert is_table(path)

    path.write_text('{"time": "2026-02-01T00:00:00Z", "status": 200, "uri": "/"}\n')
    assert not is_table(path)
