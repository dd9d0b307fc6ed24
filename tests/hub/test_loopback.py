"""The stand-in must behave as the other tests assume."""

import pytest
from huggingface_hub import HfApi, HfFileSystem, snapshot_download
from huggingface_hub.errors import HfHubHTTPError, RepositoryNotFoundError


def test_an_upload_comes_back_whole_and_by_range(hub):
    content = bytes(range(256)) * 4096
    api = HfApi()
    api.create_repo("org/data", repo_type="dataset", private=True)
    api.upload_file(path_or_fileobj=content, path_in_repo="a b/c.tar", repo_id="org/data", repo_type="dataset")

    with HfFileSystem().open("datasets/org/data/a b/c.tar", block_size=1024) as file:
        file.seek(500_000)
        assert file.read(10) == content[500_000:500_010]
    assert sum(request.sent for request in hub.requests if request.range) < 5000
    with open(f"{snapshot_download('org/data', repo_type='dataset')}/a b/c.tar", "rb") as file:  # noqa: PTH123
        assert file.read() == content
    with pytest.raises(RepositoryNotFoundError):
        api.repo_info("org/data", repo_type="dataset", token=False)


def test_a_stale_parent_is_refused(hub):
    stale = hub.put("org/model", {"a": "1"}, "model")
    hub.put("org/model", {"a": "2"}, "model")
    with pytest.raises(HfHubHTTPError, match="412"):
        HfApi().upload_file(path_or_fileobj=b"3", path_in_repo="a", repo_id="org/model", parent_commit=stale)
