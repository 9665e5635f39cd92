"""The other stores, each as a function from scaled float32 rows to a function that finds the top 10."""

import contextlib
import tempfile

import numpy as np
import pyarrow as pa

K = 10


@contextlib.contextmanager
def faiss_flat(rows, blas=True):
    """faiss has two paths: BLAS, and kernels of its own that it prefers for small calls."""
    import faiss

    index = faiss.IndexFlatL2(rows.shape[1])
    index.add(rows)
    default = faiss.cvar.distance_compute_blas_threshold
    faiss.cvar.distance_compute_blas_threshold = 0 if blas else 2**31 - 1
    yield lambda queries: index.search(queries, K)
    faiss.cvar.distance_compute_blas_threshold = default


@contextlib.contextmanager
def scikit_learn(rows):
    from sklearn.neighbors import NearestNeighbors

    yield NearestNeighbors(n_neighbors=K, n_jobs=-1).fit(rows).kneighbors


@contextlib.contextmanager
def kd_tree(rows):
    from scipy.spatial import cKDTree

    tree = cKDTree(rows, balanced_tree=False)  # a balanced one takes minutes to build on repeated rows
    yield lambda queries: tree.query(queries, K, workers=-1 if len(queries) > 1 else 1)


def sqlite_vec_table(path, rows):
    import apsw
    import sqlite_vec

    connection = apsw.Connection(str(path))
    connection.enable_load_extension(True)
    connection.load_extension(sqlite_vec.loadable_path())
    with connection:
        connection.execute(f"CREATE VIRTUAL TABLE t USING vec0(v float[{rows.shape[1]}])")
        connection.executemany("INSERT INTO t(v) VALUES (?)", ((row.tobytes(),) for row in rows))
    return connection


@contextlib.contextmanager
def sqlite_vec(rows):
    with tempfile.TemporaryDirectory() as folder:
        connection = sqlite_vec_table(f"{folder}/peer.db", rows)
        connection.execute("PRAGMA mmap_size = 4000000000")
        search = f"SELECT rowid FROM t WHERE v MATCH ? AND k = {K}"
        yield lambda queries: [connection.execute(search, (query.tobytes(),)).fetchall() for query in queries]
        connection.close()


@contextlib.contextmanager
def lance(rows):
    import lancedb

    with tempfile.TemporaryDirectory() as folder:
        vectors = pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])
        table = lancedb.connect(folder).create_table(
            "t", pa.table({"vector": vectors, "id": np.arange(len(rows))})
        )
        yield lambda queries: [
            table.search(query).select(["id", "_distance"]).limit(K).to_arrow() for query in queries
        ]


@contextlib.contextmanager
def pgvector(rows, server):
    import psycopg
    from pgvector.psycopg import register_vector

    with psycopg.connect(server.url(), autocommit=True) as connection:
        connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
        register_vector(connection)
        connection.execute(f"CREATE UNLOGGED TABLE t (v vector({rows.shape[1]}) STORAGE PLAIN)")
        with connection.cursor().copy("COPY t FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types(["vector"])
            for row in rows:
                copy.write_row([row])
        connection.execute("VACUUM ANALYZE t")
        search = f"SELECT ctid FROM t ORDER BY v <-> %s LIMIT {K}"
        yield lambda queries: [connection.execute(search, (query,)).fetchall() for query in queries]
        connection.execute("DROP TABLE t")
