import numpy as np
import pytest

from app.errors import Invalid
from app.inference.bundle import load_bundle
from app.inverter.topologies import NPC, T_TYPE, TWO_LEVEL
from benchmarks.rig import SURGEWATCH
from tests.support import RATE, bridge, command
from training.export import run_onnx, sklearn_to_onnx, torch_to_onnx
from training.inverter.dataset import simulated_table
from training.inverter.networks import fit_network
from training.inverter.own_captures import read_examples
from training.inverter.paper import fit_paper_network, fit_paper_svm
from training.varistor.network import outputs_of

TRAIN = SURGEWATCH + "-train"


def test_onnx_equals_each_trained_model_at_several_batch_sizes():
    features, classes = simulated_table("two_level", 0, 1, 150)
    network = fit_network(TWO_LEVEL, features, classes, 2, 0)
    few, few_classes = features[classes < 22][:300, :6], classes[classes < 22][:300]
    paper_network, paper_svm = fit_paper_network(few, few_classes, 0), fit_paper_svm(few, few_classes, 0)
    pairs = [
        (torch_to_onnx(network, features), lambda rows: outputs_of(network, rows), features, -1),
        (sklearn_to_onnx(paper_network, few), paper_network.predict, few, -1),
        (sklearn_to_onnx(paper_svm, few), paper_svm.predict, few, 0),
    ]
    for onnx, predict, inputs, output in pairs:
        for size in (1, 2, 7, 100):
            np.testing.assert_allclose(
                run_onnx(onnx, inputs[:size], output).ravel(), predict(inputs[:size]).ravel(), atol=2e-3
            )


def write_captures(folder, labels, topology="two_level"):
    for label in labels:
        rows = np.column_stack([np.arange(192) / RATE, *bridge(label, topology=topology).values()])
        np.savetxt(folder / f"{label}.csv", rows, delimiter=",", header="time,CH1,CH2,CH3")
    (folder / "list.csv").write_text(
        "File;Label;u_ab;u_bc\n" + "".join(f"{label}.csv;{label.lower()};CH1;CH2\n" for label in labels)
    )
    return folder / "list.csv"


@pytest.mark.parametrize(("topology", "faults"), [("two_level", ["T1", "T2T3", "T5"]), ("npc", ["Sa1", "Sb3", "Da1"])])
def test_training_with_own_captures(tmp_path, topology, faults):
    listing = write_captures(tmp_path, ["healthy", *faults], topology)
    result = command(
        "faults",
        "--out",
        tmp_path / "out",
        "--captures",
        listing,
        "--topology",
        topology,
        "--runs",
        600,
        "--epochs",
        15,
        program=TRAIN,
    )
    assert result.returncode == 0, result.stderr
    manifest = load_bundle(tmp_path / "out").manifest
    assert manifest.scores["validation_accuracy_per_window"] > 0.4  # chance is about 1 in 20
    assert manifest.topology == topology
    assert (manifest.trained_on, manifest.better_than_shipped) == ("simulated_and_user_data", False)


def test_a_bad_list_of_captures_names_its_rows(tmp_path):
    listing = write_captures(tmp_path, ["T1"])
    listing.write_text(listing.read_text() + "T1.csv;T9;CH1;CH2\nabsent.csv;T1;CH1;CH2\nT1.csv;T1;CH1;\n")
    with pytest.raises(Invalid, match=r"row 3: label.*\nrow 4: cannot read.*\nrow 5: rotation"):
        read_examples(listing, TWO_LEVEL)


def test_captures_of_other_topologies_are_left_out(tmp_path):
    listing = write_captures(tmp_path, ["Sa1"], "npc")
    listing.write_text("file,label,topology,u_ab,u_bc\nSa1.csv,Sa1,NPC,CH1,CH2\nabsent.csv,T1,two_level,,\n")
    assert [each.label for each in read_examples(listing, NPC)] == ["Sa1"]
    with pytest.raises(Invalid, match="no capture of the topology t_type"):
        read_examples(listing, T_TYPE)


def test_reproduce_faults(tmp_path):
    output = command("reproduce", "faults", "--out", tmp_path, program=TRAIN).stdout
    rows = [[cell.strip() for cell in line.split("|")[1:]] for line in output.splitlines() if " % " in line]
    right = [float(row[3].rstrip("% ")) for row in rows]
    assert [row[2] for row in rows[:4]] == ["44"] * 4 and output.count("Confusion matrix") == 8
    assert right[1] > 75 and right[5] < 50  # the paper's SVM: on its own conditions, and in the field
    assert right[3] > 95 and right[7] > 85
    assert sorted(path.name for path in tmp_path.iterdir()) == ["paper-network.onnx", "paper-svm.onnx"]
