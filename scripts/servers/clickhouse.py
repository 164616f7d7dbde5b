"""Runs ClickHouse as a server, from its makers' library build.

Usage: clickhouse.py LIBRARY ARGUMENT...
"""

import ctypes
import sys

# The library has no server mode, but a local session may listen, and it lives as long as its query.
QUERY = (
    "SYSTEM START LISTEN TCP; SYSTEM START LISTEN HTTP; "
    "SELECT sleepEachRow(1) FROM system.numbers SETTINGS max_block_size = 1 FORMAT Null"
)


def main(library: str, arguments: list[str]) -> None:
    chdb = ctypes.CDLL(library)
    chdb.chdb_query_cmdline.restype = ctypes.c_void_p
    chdb.chdb_result_error.argtypes = [ctypes.c_void_p]
    chdb.chdb_result_error.restype = ctypes.c_char_p
    argv = [word.encode() for word in ["clickhouse", *arguments, f"--query={QUERY}"]]
    result = chdb.chdb_query_cmdline(len(argv), (ctypes.c_char_p * len(argv))(*argv))
    sys.exit(f"ClickHouse stopped: {chdb.chdb_result_error(result)!r}")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
