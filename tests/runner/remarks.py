from benchmark.runs.migration import read_record


def remarks(run, kind):
    """The values of each remark of that kind that the run recorded."""
    return [each.values for each in read_record(run.folder).remarks if each.kind == kind]
