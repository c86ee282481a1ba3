"""Which cases belong to one patient. A patient on two sides of a split makes a model look better than it is."""

import numpy as np
import polars as pl
from scipy import sparse

from lupiet_mlflow.documents.patient_columns import plain_id

UNIQUE_BYTES = 200
"""Text of this length is not written twice by chance, and cannot be found again by trying candidates."""
MOST_COPIES = 10
"""A document that more patients have is a template."""
COPIED_SHARE = 0.85
"""A copy may have been exported later, or with a line changed."""


def one_spelling(groups: pl.Expr) -> pl.Expr:
    """Gives `0000123` and `123` the same spelling, and leaves an id that has only one as it is."""
    return groups.max().over(plain_id(groups))


def with_copies_linked(cases: pl.DataFrame, documents: pl.DataFrame) -> pl.DataFrame:
    """Makes one `patient` of two, if nearly all of a case's text, templates apart, is in a case of the other."""
    texts = documents.select("case_id", "fingerprint", "size").unique(["case_id", "fingerprint"])
    # A patient's cases at several prediction times have one timeline, which is compared once.
    timelines = texts.group_by("case_id").agg(timeline=pl.col("fingerprint").bitwise_xor())
    distinct = cases.select("case_id", "patient").join(timelines, on="case_id").unique(["patient", "timeline"])
    texts = texts.join(distinct, on="case_id").with_columns(holders=pl.col("patient").n_unique().over("fingerprint"))
    own = texts.filter(pl.col("holders") <= MOST_COPIES).with_columns(case_size=pl.col("size").sum().over("case_id"))
    shared = own.filter(pl.col("holders") > 1)
    overlaps = shared.join(shared.select("fingerprint", other_case="case_id", other="patient"), on="fingerprint")
    overlaps = overlaps.filter(pl.col("patient") != pl.col("other"))
    shared_size = pl.col("size").sum().over("case_id", "other_case")
    alike = overlaps.filter(shared_size >= UNIQUE_BYTES, shared_size >= COPIED_SHARE * pl.col("case_size"))
    # A rare template gives itself away: some of the patients who have it are not alike in the rest.
    both_ways = pl.concat([alike.select("patient", "other"), alike.select(patient="other", other="patient")])
    templates = overlaps.join(both_ways, on=["patient", "other"], how="anti")
    links = alike.join(templates, on="fingerprint", how="anti").filter(shared_size >= UNIQUE_BYTES)
    if links.is_empty():
        return cases
    from scipy.sparse.csgraph import connected_components

    patients, ends = np.unique(np.r_[links["patient"].to_numpy(), links["other"].to_numpy()], return_inverse=True)
    graph = sparse.coo_array((np.ones(len(links)), ends.reshape(2, -1)), shape=(len(patients), len(patients)))
    linked = pl.DataFrame({"patient": patients.tolist(), "component": connected_components(graph, directed=False)[1]})
    first = linked.select(pl.col("patient").min().over("component")).to_series()
    return cases.with_columns(pl.col("patient").replace(linked["patient"], first))
