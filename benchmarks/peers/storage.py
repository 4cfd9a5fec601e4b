import os
from pathlib import Path

from redis import Redis

FOLDER = Path(os.environ["THAIPO_DATA_DIR"])
SOCKET = FOLDER / "redis.sock"
CHAT_IDLE = 600

redis = Redis.from_url(f"unix://{SOCKET}", max_connections=2000)


def write_durably(name: str, data: bytes) -> None:
    with open(FOLDER / name, "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    folder = os.open(FOLDER, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)
