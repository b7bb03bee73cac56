//! Data that could be read wrongly without a word. Each gives the clean file's result, or a refusal that names the cause.

use std::fs;

use itertools::Itertools;
use normscope::data::{Dataset, Files, Pixels, Progress};

use crate::{imports::*, support::*};

/// 8x8 images of three classes as floats, under these keys.
fn floats(set: &Set, [x, y]: [&str; 2], change: impl Fn(usize, f32) -> f32) -> NamedFiles {
    let values = set.pixels().into_iter().enumerate().map(|(index, value)| change(index, value.into())).collect_vec();
    let mut files = set.arrays([x, y], true);
    files[0].1 = npy("<f4", false, &[values.len() / 64, 8, 8], bytemuck::cast_slice(&values));
    files
}

fn splits(train: impl Fn(usize, f32) -> f32, test: impl Fn(usize, f32) -> f32) -> NamedFiles {
    [
        floats(&Set::new(8, 1, 12, 1), ["x_train", "y_train"], train),
        floats(&Set::new(8, 1, 4, 2), ["x_test", "y_test"], test),
    ]
    .concat()
}

/// Shares that are not bytes in disguise.
fn share(index: usize, value: f32) -> f32 {
    (value + (index % 7) as f32 / 9.0) / 256.0
}

fn assert_refused(files: NamedFiles, expected: &str) {
    let message = message(read_files(files));
    assert!(message.contains(expected), "{message}");
}

#[test]
fn values_on_any_one_scale_train_alike_and_the_model_says_which_scale_it_takes() {
    let folder = tempfile::tempdir().unwrap();
    let trained = |scale: f32, offset: f32| {
        let change = |_, value: f32| value * scale + offset;
        let path = written(&folder, "set.npz", zipped(&splits(change, change)));
        let mut bench = Bench::tiny(&format!("data={}", path.display()));
        let loss = bench.step(3).run(0).1.recent_loss(1).unwrap();
        (loss, normscope::export::model_py(bench.run(0).0).unwrap())
    };
    let (clean, _) = trained(1.0, 0.0);
    for (scale, offset) in [(1e-8, 0.0), (1e-20, 0.0), (2f32.powi(-21), 1.0), (1e9, 0.0), (4.0, -500.0)] {
        let (loss, code) = trained(scale, offset);
        assert!((loss - clean).abs() < 1e-3 && !code.contains("in 0..1"), "{scale}: {loss} is not {clean}");
    }
    assert!(trained(4.0, -500.0).1.contains("training pixels run from -"));
}

#[test]
fn splits_of_bytes_on_different_scales_are_the_clean_set_and_other_mixtures_are_refused() {
    let [as_bytes, as_shares] = [1.0, 255.0].map(|unit: f32| move |_, value: f32| value / unit);
    let clean = essence(splits(as_bytes, as_bytes));
    assert_eq!([essence(splits(as_shares, as_bytes)), essence(splits(as_bytes, as_shares))], [clean.clone(), clean]);
    let marked = |marker: f32, every: usize| {
        move |index: usize, value| if index % every == 200 { marker } else { share(index, value) }
    };
    for (files, expected) in [
        (splits(share, |index, value| 255.0 * share(index, value)), "save both on one scale"),
        (splits(|index, value| 4e3 * share(index, value), share), "save both on one scale"),
        (splits(marked(-9999.0, 9999), share), "in the training images: image 4 holds -9999.0"),
        (splits(marked(f32::MIN, 201), share), "holds -3.4028235e38"),
        (splits(share, marked(1e30, 9999)), "in the test images: image 4 holds 1e30"),
        (
            splits(|index, value| share(index, value) * if index < 640 { 255.0 } else { 1.0 }, share),
            "save them all on one scale",
        ),
    ] {
        assert_refused(files, expected);
    }
    let long_tailed = |index: usize, value: f32| (12.0 * share(index, value)).exp();
    let masked = |index: usize, value: f32| if index.is_multiple_of(3) { 0.0 } else { 1000.0 + share(index, value) };
    assert!(read_files(splits(long_tailed, long_tailed)).is_ok() && read_files(splits(masked, masked)).is_ok());
}

#[test]
fn channels_may_come_first_or_last() {
    let read = |shape: [usize; 3]| {
        let pixels = (0..4 * shape.iter().product::<usize>()).map(|index| index as u8).collect_vec();
        let arrays = [
            ("x.npy", npy("|u1", false, &[&[4], &shape[..]].concat(), &pixels)),
            ("y.npy", npy("|u1", false, &[4], &[0, 1, 0, 1])),
        ];
        read_files(arrays.map(|(name, bytes)| (name.to_owned(), bytes)).into())
            .map(|set| [set.shape().height, set.shape().width, set.shape().channels])
    };
    for (shape, expected) in [
        ([4, 16, 16], [16, 16, 4]),
        ([2, 9, 12], [9, 12, 2]),
        ([13, 8, 8], [8, 8, 13]),
        ([8, 8, 13], [8, 8, 13]),
        ([20, 30, 6], [20, 30, 6]),
    ] {
        assert_eq!(read(shape).unwrap(), expected);
    }
    assert!(message(read([10, 12, 14])).contains("either 10 or 14 could be the channels"));
}

/// A set's pictures under other paths, from each one's number and class.
fn moved(set: &Set, path: impl Fn(usize, u8) -> String) -> NamedFiles {
    let pictures = set.pictures("p").into_iter().zip(set.labels()).enumerate();
    pictures.map(|(index, ((_, bytes), label))| (path(index, label), bytes)).collect()
}

fn list(set: &Set, header: &str, row: impl Fn(usize, u8) -> String) -> String {
    format!(
        "{header}{}",
        set.labels().into_iter().enumerate().map(|(index, label)| row(index, label) + "\r\n").join("")
    )
}

#[test]
fn labels_come_from_the_table_that_lists_the_pictures() {
    let set = Set::new(8, 1, 8, 1);
    let clean = essence(set.pictures("p"));
    let parts = moved(&set, |index, _| format!("set/part_{}/{index:03}.png", index / 10 + 1));
    let flat = moved(&set, |index, _| format!("set/train/{index:03}.png"));
    for (pictures, name, table) in [
        (&parts, "set/labels.csv", list(&set, "file,label\n", |index, label| format!("{index:03}.png,{label}"))),
        (
            &parts,
            "set/metadata.csv",
            list(&set, "lesion_id;image_id;dx;age\n", |index, label| format!("l{index};{index:03};{label};50")),
        ),
        (
            &parts,
            "set/train.txt",
            list(&set, "", |index, label| format!("part_{}/{index:03}.png {label}", index / 10 + 1)),
        ),
        (&flat, "set/train.csv", list(&set, "id,has_cactus\n", |index, label| format!("{index},{label}"))),
        (
            &flat,
            "set/truth.csv",
            list(&set, "image,0,1,2\n", |index, label| {
                format!("{index:03}.PNG,{}", (0..3).map(|class| u8::from(class == label)).join(","))
            }),
        ),
    ] {
        let others = [one("set/sample_submission.csv", "id,label\n0,0\n1,0\n"), one(name, table)].concat();
        assert_eq!(essence([pictures.clone(), others].concat()), clean, "{name}");
    }
    let vague =
        one("set/info.csv", list(&set, "file,width,author\n", |index, label| format!("{index:03}.png,8,{label}")));
    assert_refused(
        [parts, vague.clone()].concat(),
        "set/info.csv lists the pictures: it is not clear which of its columns is the label",
    );
    assert_eq!(essence([moved(&set, |index, label| format!("set/{label}/{index:03}.png")), vague].concat()), clean);
}

#[test]
fn the_labelled_split_serves_as_the_test_however_it_is_laid_out() {
    let (train, test) = (Set::new(8, 1, 6, 1), Set::new(8, 1, 3, 2));
    let name = |label: u8| ["cat", "dog", "eel"][usize::from(label)];
    let trained = moved(&train, |index, label| format!("s/train/{}/{index}.png", name(label)));
    let tested = |split: &str, spell: fn(&str) -> String| {
        moved(&test, |index, label| format!("s/{split}/{}/{index}.png", spell(name(label))))
    };
    let clean = essence([trained.clone(), tested("test", str::to_owned)].concat());
    let unknown = moved(&test, |index, _| format!("s/test/unknown/{index}.png"));
    let tiny_imagenet = [
        moved(&train, |index, label| format!("s/train/{}/images/{index}.JPEG", name(label))),
        moved(&test, |index, _| format!("s/val/images/val_{index}.JPEG")),
        moved(&test, |index, _| format!("s/test/images/test_{index}.JPEG")),
        one(
            "s/val/val_annotations.txt",
            list(&test, "", |index, label| format!("val_{index}.JPEG\t{}\t0\t3\t7\t7", name(label))),
        ),
        one("s/train/cat/cat_boxes.txt", "0.JPEG\t0\t0\t7\t7"),
    ];
    for form in [
        [trained.clone(), tested("val", str::to_owned), unknown].concat(),
        [trained.clone(), tested("test", str::to_uppercase)].concat(),
        [trained.clone(), tested("test", |class| format!("{class}s"))].concat(),
        [trained.clone(), tested("test", str::to_owned), one("s/train/cat/empty.png", "")].concat(),
        tiny_imagenet.concat(),
    ] {
        assert_eq!(essence(form), clean);
    }
    assert!(
        read_files([trained, one("s/train/cat/empty.png", "")].concat()).unwrap().notes[0]
            .contains("empty: s/train/cat/empty.png")
    );
    let unlabelled = test.csv().lines().map(|line| line.split_once(',').unwrap().1).join("\n");
    assert_eq!(
        essence([one("train.csv", train.csv()), one("val.csv", test.csv()), one("test.csv", unlabelled)].concat()).0,
        clean.0
    );
    let arrays = [
        train.arrays(["x_train", "y_train"], false),
        test.arrays(["x_val", "y_val"], false),
        train.arrays(["x_test", "other"], false),
    ];
    assert_eq!(essence(arrays.concat()).0, clean.0);
}

#[test]
fn a_name_that_an_archive_holds_twice_is_refused() {
    let pictures = moved(&Set::new(8, 1, 3, 1), |index, label| format!("p/{label}/picture{index}.png"));
    let mut archive = zipped(&pictures);
    while let Some(at) = archive.windows(8).position(|bytes| bytes == b"picture1") {
        archive[at + 7] = b'0';
    }
    assert_refused(one("p.zip", archive), "p/0/picture0.png more than once");
    assert_refused(one("p.tar", tarred(&[&pictures[..], &pictures[..1]].concat())), "p/0/picture0.png more than once");
}

#[test]
fn a_tables_numbers_are_read_by_its_own_decimal_mark_and_its_lines_are_counted_as_an_editor_counts_them() {
    let table = |delimiter: &str, cells: [&str; 2]| {
        let row = |(label, cell): (usize, &&str)| {
            format!("{}{delimiter}\"{cell}\"{}\n", label % 2, format!("{delimiter}900").repeat(15))
        };
        let header = (1..=16).map(|pixel| format!("pixel{pixel}")).join(delimiter);
        one(
            "a.csv",
            format!("label{delimiter}{header}\n{}", cells.iter().cycle().take(4).enumerate().map(row).join("")),
        )
    };
    let value = |files| read_files(files).unwrap().train.pixels.range();
    assert_refused(table(",", ["1,234", "800"]), "line 2, column 2: `1,234` could be a decimal or a thousand");
    assert_refused(table(";", ["800", "1.234"]), "line 3, column 2: `1.234` could be");
    assert_eq!(value(table(",", ["1,234", "800.5"])), [800.5, 1234.0]);
    assert_eq!(value(table(";", ["1.234", "1.000,5"])), [900.0, 1234.0]);
    assert_eq!(value(table(";", ["1,234", "400,5"])), [1.234, 900.0]);
    let broken = Set::new(4, 1, 3, 1).csv().replacen("\n1,", "\n\n1,x", 1);
    for end in ["\n", "\r\n", "\r"] {
        assert_refused(one("a.csv", broken.replace('\n', end)), "line 6, column 2");
        let refusal = message(normscope::lesson::Document::parse(
            &"steps = 3\n\nlr = \n".replace('\n', end),
            normscope::net::Architecture::sites_of,
        ));
        assert!(refusal.contains("line 3"), "{refusal}");
    }
}

#[test]
fn a_table_of_measurements_is_not_taken_for_pictures() {
    let rows = |count: usize| {
        (0..9)
            .map(|row| format!("{},kind {}\n", (0..count).map(|column| format!("{row}.{column}5")).join(","), row % 3))
            .join("")
    };
    let words = "mass,age,height,width,depth,speed,price,heat,light,noise,salt,sugar,fat,acid,ash,tar";
    for table in [
        format!("sepal_length,sepal_width,petal_length,petal_width,species\n{}", rows(4)),
        rows(4),
        format!("{words},class\n{}", rows(16)),
    ] {
        assert_refused(one("iris.csv", table), "look like measurements");
    }
}

#[test]
fn parquet_tiff_and_a_lone_pair_of_idx_files_are_read() {
    let set = Dataset::read(Files::on_disk(&root().join("tests/files/parquet")).unwrap(), None).unwrap();
    let picture = |k: u8| (0..16).map(move |index| 10 * k + index);
    assert_eq!(
        (&set.classes[..], &set.test.labels[..]),
        (&["cat", "dog", "eel"].map(str::to_owned)[..], &[0, 1, 2][..])
    );
    assert_eq!([set.train.pixels.bytes(), set.test.pixels.bytes()].concat(), (0..9).flat_map(picture).collect_vec());
    for entry in fs::read_dir(root().join("tests/files/tiff")).unwrap().map(Result::unwrap) {
        let copies = (0..4).map(|copy| (format!("{}/{copy}.tif", copy % 2), fs::read(entry.path()).unwrap()));
        let pixels = read_files(copies.collect()).unwrap().test.pixels;
        assert!(
            matches!(pixels, Pixels::Bytes(_)) && pixels.bytes() == picture(1).chain(picture(1)).collect_vec(),
            "{entry:?}"
        );
    }
    let pair = Set::new(8, 1, 5, 1);
    assert_eq!([essence(pair.idx("t10k")), essence(pair.idx("digits"))], [(); 2].map(|()| essence(pair.idx("train"))));
    assert_refused(one("set.xlsx", zipped(&one("xl/workbook.xml", "x"))), "save the sheet as CSV");
}

#[test]
fn pasted_spaces_do_not_spoil_an_experiment_and_stay_in_its_text() {
    let pasted = normscope::experiment::Experiment::from_toml(
        "\u{a0}name\u{a0}=\u{202f}\"a\u{a0}b\"\nwidths\u{a0}=\u{a0}[4,\u{a0}8]\u{a0}#\u{a0}two",
    )
    .unwrap();
    assert_eq!((pasted.runs[0].name.as_str(), &pasted.runs[0].widths[..]), ("a\u{a0}b", &[4, 8][..]));
}

#[test]
fn a_folder_named_like_a_built_in_set_is_the_users() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["shapes", "fashion"] {
        Set::new(8, 1, 5, 1).pictures(name).iter().for_each(|(name, bytes)| _ = written(&folder, name, bytes));
    }
    let [own, usual] =
        [("own.toml", "data = 'shapes'"), ("usual.toml", "")].map(|(name, text)| written(&folder, name, text));
    for arguments in [&["inspect", "shapes"][..], &["run", "--data", "shapes", "--steps", "0", "--out", "out"]] {
        assert!(normscope(&folder, arguments).1.contains("12 training"));
    }
    assert_eq!([own, usual].map(|path| feed(&from_file(&path).runs[0]).dataset.classes.len()), [3, 10]);
}

#[test]
fn reading_reports_its_progress_and_stops_when_it_is_told_to() {
    let set = Set::new(8, 1, 200, 1);
    for files in [
        set.pictures("p"),
        one("p.zip", zipped(&set.pictures("p"))),
        one("p.tar", tarred(&set.pictures("p"))),
        one("a.csv", set.csv()),
    ] {
        let read = |most: usize| {
            let shares = std::rc::Rc::new(std::cell::RefCell::new(Vec::new()));
            let own = shares.clone();
            let progress =
                Progress::new(move |share| *own.borrow_mut().push_mut(share) <= 1.0 && own.borrow().len() < most);
            (Dataset::read(Files::in_memory(files.clone()).reporting(progress), None).is_ok(), shares.take())
        };
        let (was_read, shares) = read(usize::MAX);
        assert!(was_read && shares.len() > 100 && shares[shares.len() - 1] > 0.8, "{}", files[0].0);
        assert!(!read(50).0);
    }
}
