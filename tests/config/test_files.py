import pytest

from gpuyard.config import StackError, load_file
from gpuyard.config.documents import MAX_FILE_BYTES
from support.paths import ROOT
from support.spellings import CLEAN, REFUSED, SAME


@pytest.fixture
def load(tmp_path):
    def write_and_load(content):
        (tmp_path / "Pulumi.x.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_file(tmp_path / "Pulumi.x.yaml")

    return write_and_load


@pytest.mark.parametrize("spelling", SAME)
def test_a_file_as_people_save_it_reads_as_the_clean_one(load, spelling):
    assert load(SAME[spelling]).model_dump(serialize_as_any=True) == load(CLEAN).model_dump(
        serialize_as_any=True
    )


@pytest.mark.parametrize("spelling", REFUSED)
def test_a_file_that_would_be_misread_is_refused_with_the_cause(load, spelling):
    content, cause = REFUSED[spelling]
    with pytest.raises(StackError, match=cause):
        load(content)


LAUGHS = "config:\n  gpuyard:a0: &a0 [x, x]\n" + "".join(
    f"  gpuyard:a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40)
)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "needs one `config:`"),
        ("- a\n", "needs one `config:`"),
        (f"```yaml\n{CLEAN}```\n", "Markdown"),
        (CLEAN.replace("target: ", "target:\xa0"), "no-break space"),
        (CLEAN.replace("    target", "\ttarget"), "not tabs"),
        (CLEAN + CLEAN, "needs one `config:`"),
        (CLEAN + "#" * MAX_FILE_BYTES, "limit is 1 MiB"),
        ("config: " + "[" * 100 + "]" * 100, "64 levels"),
        (LAUGHS, "200000 values"),
        ("config:\n  gpuyard:pools: &p {a: *p}\n", "inside itself"),
        ("config:\n  gpuyard:pools: &p {<<: *p}\n", "inside itself"),
    ],
    ids=range(11),
)
def test_limits_and_other_files(load, content, cause):
    with pytest.raises(StackError, match=cause):
        load(content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(StackError, match=r"nothing\.yaml: No such file"):
        load_file(tmp_path / "nothing.yaml")


def test_a_syntax_error_does_not_quote_its_line(load):
    with pytest.raises(StackError, match="not valid YAML") as raised:
        load(CLEAN + "  gpuyard:gpu: {values: {password: hunter2}}}\n")
    assert "hunter2" not in str(raised.value)


def test_an_encrypted_value_marks_its_section(load):
    stack = load(CLEAN + "  gpuyard:gpu: {values: {key: {secure: v1:abc}}}\nencryptionsalt: v1:x\n")
    assert (stack.secret_sections, stack.gpu.values) == ({"gpu"}, {"key": "[secret]"})


def test_the_dev_stack_is_short():
    assert load_file(ROOT / "Pulumi.dev.yaml").ray.enabled
    assert len((ROOT / "Pulumi.dev.yaml").read_text().splitlines()) < 15
