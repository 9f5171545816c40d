"""Two jobs import what they need on first use: one a package, the other a module inside it."""

import hashlib
from concurrent.futures import ThreadPoolExecutor


def export_settings():
    import formats

    return formats.dump({"retries": 3})


def export_digest():
    digest = hashlib.pbkdf2_hmac("sha256", b"report", b"salt", 40000)
    from formats.table import row

    return row("digest", digest.hex())


def main():
    with ThreadPoolExecutor(2) as pool:
        jobs = [pool.submit(export_settings), pool.submit(export_digest)]
        assert all("=" in job.result() for job in jobs)


if __name__ == "__main__":
    main()
