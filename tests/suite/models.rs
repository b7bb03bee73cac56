//! `normscope inspect`, on checkpoints whose answers can be worked out by hand.

use normscope::{
    data::Files,
    model::{Checkpoints, Model},
    plots::{MODEL_PLOTS, Mark, Palette, model_table},
    record::Metric::{self, *},
    view::Page,
};
use safetensors::{Dtype, tensor::TensorView};

use crate::{support::*, user::*};

/// Each layer is its mean, variance, scale and shift. Those that are empty are left out.
fn checkpoint(kind: Dtype, layers: &[(&str, [&[f32]; 4])]) -> Vec<u8> {
    let bytes_of = |value: &f32| match kind {
        Dtype::F16 => half::f16::from_f32(*value).to_le_bytes().to_vec(),
        Dtype::BF16 => half::bf16::from_f32(*value).to_le_bytes().to_vec(),
        _ => value.to_le_bytes().to_vec(),
    };
    let mut tensors = vec![("conv.weight".to_owned(), 1, bytes_of(&1.0))];
    for (name, rows) in layers {
        let named =
            ["running_mean", "running_var", "weight", "bias"].into_iter().zip(rows).filter(|(_, row)| !row.is_empty());
        tensors.extend(
            named.map(|(key, row)| (format!("{name}.{key}"), row.len(), row.iter().flat_map(bytes_of).collect())),
        );
    }
    safetensors::serialize(
        tensors.iter().map(|(name, count, bytes)| (name, TensorView::new(kind, vec![*count], bytes).unwrap())),
        None,
    )
    .unwrap()
}

fn read(bytes: Vec<u8>) -> anyhow::Result<Model> {
    Model::read(Files::in_memory(vec![("m.pt".to_owned(), bytes)]))
}

const PLAIN: [&[f32]; 4] = [&[1.0, -1.0], &[4.0, 4.0], &[], &[]];

#[test]
fn each_layers_health_is_read_in_natural_order_from_any_float_type() {
    let troubled: [&[f32]; 4] =
        [&[0.0; 5], &[1.0, 1.0, 0.0, 1.0, f32::NAN], &[1.0, -1.0, 1.0, 0.0, 1.0], &[1.0, -3.0, -0.5, 0.5, 0.0]];
    for kind in [Dtype::F32, Dtype::F16, Dtype::BF16] {
        let model = read(checkpoint(kind, &[("module.stage10.bn", PLAIN), ("module.stage2.bn", troubled)])).unwrap();
        assert_eq!([&model.layers[0].name, &model.layers[1].name], ["stage2.bn", "stage10.bn"]);
        let firing = model.layers[0].firing(1e-5);
        let probe = Checkpoints { model, truth: None }.record().probe;
        assert!(
            firing.len() == 4 && firing.iter().zip([0.841345, 0.001350, 0.0, 1.0]).all(|(a, b)| (a - b).abs() < 1e-5),
            "{firing:?}"
        );
        assert_eq!(
            [DeadChannels, TinyVariances, SmallScales, BrokenChannels]
                .map(|metric| probe.value(Some(1), metric).unwrap()),
            [2.0, 1.0, 1.0, 1.0]
        );
        assert_eq!(
            [StatDiffInput, MeanFiring, DeadChannels].map(|metric| probe.value(Some(2), metric)),
            [Some(0.5), None, None]
        );
    }
}

#[test]
fn two_checkpoints_give_the_shift_by_depth_or_say_how_they_differ() {
    let moved: [&[f32]; 4] = [&[4.0, 3.0], &[1.0, 1.0], &[], &[]];
    let [first, second, other] =
        [[("a", PLAIN), ("b", PLAIN)], [("a", PLAIN), ("b", moved)], [("a", PLAIN), ("c", PLAIN)]]
            .map(|layers| checkpoint(Dtype::F32, &layers));
    let pair = |second: &Vec<u8>| Checkpoints::of_two(read(first.clone()).unwrap(), read(second.clone()).unwrap());
    let probe = pair(&second).unwrap().record().probe;
    let shifts = [1, 2].map(|layer| Metric::ESM.map(|metric| probe.value(Some(layer), metric).unwrap()));
    assert_eq!(shifts, [[0.0; 3], [5.0, 2f32.sqrt(), 13.5f32.sqrt()]]);
    assert!(message(pair(&other)).contains("has no layer `b` of 2 channels"));

    let folder = tempfile::tempdir().unwrap();
    let paths = [written(&folder, "1.safetensors", &first), written(&folder, "2.safetensors", &second)];
    let (code, text) = normscope(&folder, &["inspect", "1.safetensors", "2.safetensors", "--out", "out"]);
    assert!(
        code == Some(0)
            && text.contains("2 BN layers, 4 channels")
            && text.contains("normal approximation")
            && text.contains("3.67")
            && text.contains("above 0.5 in 1 of 2 layers, first in `b`"),
        "{text}"
    );
    assert!(
        std::fs::read_to_string(folder.path().join("out/layers.csv"))
            .unwrap()
            .contains("2,b,2,,,0,,0,0.5,5,1.4142135,3.6742346")
    );
    assert!(folder.path().join("out/plots/model_shift.svg").exists());
    let mut user = User::at(TINY);
    let client = &user.drop_files(&[&paths[0]]).drop_files(&[&paths[1]]).client;
    assert_eq!(
        (client.view.page, client.history.model.as_ref().unwrap().probe.value(Some(2), EsmMu).unwrap()),
        (Page::Model, 5.0)
    );
}

#[test]
fn a_file_that_cannot_be_inspected_says_why() {
    let whole = checkpoint(Dtype::F32, &[("a", PLAIN)]);
    let mut overlapping = whole.clone();
    let first = whole.windows(5).position(|bytes| bytes == b"[0,8]").unwrap();
    overlapping[first + 3] = b'9';
    for (bytes, expected) in [
        (zipped(&[("archive/data.pkl".to_owned(), vec![0x80, 2])]), "cannot be read as a PyTorch checkpoint"),
        (vec![0x80, 2, 0x8a, 10, 0, 0, 0, 0, 0, 0], "cannot be read as a PyTorch checkpoint"),
        (whole[..whole.len() - 1].to_vec(), "may be incomplete"),
        (overlapping, "overlap"),
        (b"version https://git-lfs.github.com/spec/v1".to_vec(), "Git LFS"),
        (checkpoint(Dtype::F32, &[]), "no BN layers"),
        (checkpoint(Dtype::F32, &[("a", [&[0.0], &[], &[], &[]])]), "with a `running_var`"),
    ] {
        let message = message(read(bytes));
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_checkpoint_gives_the_same_layers_however_pytorch_saved_it() {
    let layers =
        |name: &str| Model::read(Files::on_disk(&root().join("tests/files").join(name)).unwrap()).unwrap().layers;
    let expected = layers("model.safetensors");
    assert_eq!(
        expected.iter().map(|layer| (layer.name.as_str(), layer.scale.len())).collect::<Vec<_>>(),
        [("1", 3), ("2.1", 2)]
    );
    for name in ["plain.pt", "whole.pth", "old.pth.tar", "nested.ckpt", "sharded"] {
        assert_eq!(layers(name), expected, "{name}");
        let mut user = User::at(TINY);
        assert_eq!(user.drop_files(&[&root().join("tests/files").join(name)]).client.view.page, Page::Model, "{name}");
    }
}

#[test]
fn a_pickles_code_is_never_run_and_other_formats_say_what_they_need() {
    let folder = tempfile::tempdir().unwrap();
    written(&folder, "code.pt", b"\x80\x02cos\nsystem\nX\x09\x00\x00\x00touch ran\x85R.");
    assert_eq!(normscope(&folder, &["inspect", "code.pt"]).0, Some(1));
    assert!(!folder.path().join("ran").exists());
    for (name, need) in [
        ("m.onnx", "PyTorch checkpoint that it was exported from"),
        ("m.keras", "moving_variance"),
        ("t.xlsx", "as CSV"),
    ] {
        written(&folder, name, zipped(&[("config.json".to_owned(), vec![0])]));
        assert!(
            [normscope(&folder, &["inspect", name]).1, normscope(&folder, &[name]).1]
                .iter()
                .all(|text| text.contains(need)),
            "{name}"
        );
    }
}

#[test]
fn the_faults_are_named_with_their_worst_layers() {
    let layers: [(&str, [&[f32]; 4]); 4] = [
        ("fresh", [&[0.0; 2], &[1.0; 2], &[1.0; 2], &[0.0; 2]]),
        ("loud", [&[5.0; 2], &[7e4, 6e4], &[1.0; 2], &[-9.0, 0.0]]),
        ("quiet", [&[5.0; 2], &[2.0; 2], &[1.0; 2], &[-9.0; 2]]),
        ("stripped", PLAIN),
    ];
    let checkpoints = Checkpoints { model: read(checkpoint(Dtype::F32, &layers)).unwrap(), truth: None };
    let model = checkpoints.record();
    let faults = normscope::findings::model::faults(&model).join(" ");
    for expected in [
        "still 0 and 1: fresh.",
        "half precision: 1, in loud (1).",
        "fire: 3, in quiet (2), loud (1).",
        "unknown: stripped.",
    ] {
        assert!(faults.contains(expected), "{faults}");
    }
    let names = model_table(&model, false, "dead").into_iter().map(|row| row[1].clone()).collect::<Vec<_>>();
    assert_eq!(names, ["name", "quiet", "loud", "fresh", "stripped"]);
    let marks = MODEL_PLOTS[0].1(&model, Palette::LIGHT).figures.remove(0).marks;
    assert!(marks.iter().any(|mark| matches!(mark, Mark::Label { text, .. } if text == "quiet")));
}

#[test]
fn two_files_of_one_name_are_told_apart_and_one_of_another_model_is_said_to_be() {
    let (folder, mut user) = (tempfile::tempdir().unwrap(), User::at(TINY));
    let moved: [&[f32]; 4] = [&[4.0, 3.0], &[1.0, 1.0], &[], &[]];
    let [first, second, other] =
        [("early", vec![("a", PLAIN)]), ("late", vec![("a", moved)]), ("other", vec![("a", PLAIN), ("b", PLAIN)])].map(
            |(name, layers)| written(&folder, &format!("{name}/model.safetensors"), checkpoint(Dtype::F32, &layers)),
        );
    let shown = user.drop_files(&[&first]).drop_files(&[&second]).client.history.model.clone().unwrap();
    assert_eq!([shown.name, shown.truth.unwrap()], ["early/model.safetensors", "late/model.safetensors"]);
    assert!(user.drop_files(&[&other]).client.messages.notice.as_ref().unwrap().contains("not one model"));
}
