from lm3l.preprocessing.building import build_schema
from lm3l.preprocessing.sources import Source
from lm3l.study.study import Study


def study_of(content, settings=None, name="table.csv", target="grade", **choices):
    source = Source(name, content.encode() if isinstance(content, str) else content)
    table = source.read()
    study = Study(source, table, build_schema(table, target, **choices)[0])
    if settings:
        study.set_settings(settings)
    return study
