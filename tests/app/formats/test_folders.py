from app.formats.recordings.folders import find_files


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()
    return [folder / name for name in names]


def test_a_folder_is_searched_in_order_and_a_comtrade_record_counts_once(tmp_path):
    recordings = make(tmp_path, "a.CSV", "bay/r.1.CFG", "bay/s.cff", "r.1.dat")
    others = make(tmp_path, "bay/photo.jpg", "notes.txt")
    make(tmp_path, "bay/r.1.dat", "bay/R.1.HDR", "._a.csv", ".git/x.json")
    assert find_files([tmp_path]) == (recordings, others)
    assert find_files([tmp_path], [".txt"]).files == others[1:]


def test_a_file_that_is_named_is_read_whatever_its_suffix_and_only_once(tmp_path):
    text, data, header = make(tmp_path, "a.txt", "r.dat", "r.cfg")
    absent = tmp_path / "absent"
    assert find_files([data, text]) == ([data, text], [])
    assert find_files([data, tmp_path, text, header, absent]) == ([text, header, absent], [])


def test_a_link_back_to_the_folder_is_not_followed(tmp_path):
    files = make(tmp_path, "a.csv")
    (tmp_path / "again").symlink_to(tmp_path)
    assert find_files([tmp_path]) == (files, [tmp_path / "again"])
