//! Data sets in the forms that people have them in.

use std::io::{Cursor, Write};

use image::{DynamicImage, ImageFormat};
use itertools::Itertools;
use normscope::{
    data::{Dataset, Entry, Files},
    view::Page,
};
use rand::RngExt;

use crate::{support::*, user::*};

/// Smooth images of three classes, sorted by class.
pub struct Set {
    side: usize,
    channels: usize,
    images: Vec<(u8, Vec<u8>)>,
}

pub fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

pub fn tarred(files: &NamedFiles) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        archive.append_data(&mut header, name, &bytes[..]).unwrap();
    }
    archive.into_inner().unwrap()
}

fn encoded(image: &DynamicImage, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

pub fn one(name: &str, bytes: impl Into<Vec<u8>>) -> NamedFiles {
    vec![(name.to_owned(), bytes.into())]
}

impl Set {
    pub fn new(side: usize, channels: usize, each: usize, seed: u64) -> Self {
        let mut rng = rng(seed);
        let mut image = |class: u8| {
            let tints: Vec<usize> = (0..channels).map(|_| rng.random_range(0..100)).collect();
            let value =
                |(y, x, tint): (usize, usize, &usize)| (tint + (y * 100 + x * usize::from(class) * 20) / side) as u8;
            (class, itertools::iproduct!(0..side, 0..side, &tints).map(value).collect())
        };
        Self { side, channels, images: (0..3).flat_map(|class| vec![class; each]).map(&mut image).collect() }
    }

    pub fn pixels(&self) -> Vec<u8> {
        self.images.iter().flat_map(|(_, pixels)| pixels.clone()).collect()
    }

    pub fn labels(&self) -> Vec<u8> {
        self.images.iter().map(|(label, _)| *label).collect()
    }

    pub fn arrays(&self, [x, y]: [&str; 2], as_floats: bool) -> NamedFiles {
        let shape = [self.images.len(), self.side, self.side, self.channels];
        let floats: Vec<f32> = self.pixels().iter().map(|value| f32::from(*value) / 255.0).collect();
        let images = if as_floats {
            npy("<f4", false, &shape, bytemuck::cast_slice(&floats))
        } else {
            npy("|u1", false, &shape, &self.pixels())
        };
        vec![(format!("{x}.npy"), images), (format!("{y}.npy"), npy("|u1", false, &[shape[0], 1], &self.labels()))]
    }

    pub fn idx(&self, split: &str) -> NamedFiles {
        let file = |shape: &[usize], data: Vec<u8>| {
            let sides = shape.iter().flat_map(|side| (*side as u32).to_be_bytes());
            [0, 0, 8, shape.len() as u8].into_iter().chain(sides).chain(data).collect_vec()
        };
        let (count, images) = (self.images.len(), format!("raw/{split}-images-idx3-ubyte"));
        vec![
            (images, file(&[count, self.side, self.side], self.pixels())),
            (format!("raw/{split}-labels-idx1-ubyte"), file(&[count], self.labels())),
        ]
    }

    fn planes(pixels: &[u8]) -> impl Iterator<Item = u8> {
        (0..3).flat_map(|channel| pixels[channel..].iter().step_by(3).copied())
    }

    pub fn cifar(&self, name: &str, coarse: &[u8]) -> NamedFiles {
        one(
            name,
            self.images
                .iter()
                .flat_map(|(label, pixels)| coarse.iter().copied().chain([*label]).chain(Self::planes(pixels)))
                .collect_vec(),
        )
    }

    /// Each picture takes the next colour mode and format.
    pub fn pictures(&self, folder: &str) -> NamedFiles {
        let picture = |(index, (label, pixels)): (usize, &(u8, Vec<u8>))| {
            let side = self.side as u32;
            let image: DynamicImage = match self.channels {
                1 => image::GrayImage::from_vec(side, side, pixels.clone()).unwrap().into(),
                _ => image::RgbImage::from_vec(side, side, pixels.clone()).unwrap().into(),
            };
            let (image, format, ending) = [
                (image.clone(), ImageFormat::Png, "png"),
                (image.to_rgba8().into(), ImageFormat::Png, "PNG"),
                (image.to_rgb8().into(), ImageFormat::Bmp, "bmp"),
                (image.to_rgb8().into(), ImageFormat::WebP, "webp"),
                (image.to_rgb16().into(), ImageFormat::Tiff, "tif"),
            ][index % 5]
                .clone();
            (format!("{folder}/{label}/picture {index}.{ending}"), encoded(&image, format))
        };
        self.images.iter().enumerate().map(picture).collect()
    }

    pub fn csv(&self) -> String {
        let header = (1..=self.images[0].1.len()).map(|pixel| format!("pixel{pixel}")).join(",");
        format!("label,{header}\n")
            + &self.images.iter().map(|(label, pixels)| format!("{label},{}\n", pixels.iter().join(","))).join("")
    }
}

pub fn essence(files: NamedFiles) -> (u32, Vec<String>) {
    let first = files[0].0.clone();
    read_files(files)
        .map(|dataset| (dataset.checksum(), dataset.classes))
        .unwrap_or_else(|error| panic!("{first}: {error:#}"))
}

#[test]
fn grey_images_give_the_same_data_set_in_every_form() {
    let (train, test) = (Set::new(8, 1, 12, 1), Set::new(8, 1, 4, 2));
    let keras = |as_floats| {
        [train.arrays(["x_train", "y_train"], as_floats), test.arrays(["x_test", "y_test"], as_floats)].concat()
    };
    let medmnist = [("train", &train), ("val", &train), ("test", &test)]
        .map(|(split, set)| set.arrays([&format!("{split}_images"), &format!("{split}_labels")], false));
    let idx = [train.idx("train"), test.idx("t10k")].concat();
    let idx_gzipped = idx.iter().map(|(name, bytes)| (format!("{name}.gz"), gzipped(bytes))).collect_vec();
    let litter = [
        ".DS_Store",
        "set/train/0/Thumbs.db",
        "set/train/1/._picture 1.png",
        "__MACOSX/set/test/0/a.png",
        "set/train/.ipynb_checkpoints/a.png",
    ];
    let pictures =
        [train.pictures("set/train"), test.pictures("set/test"), litter.map(|name| (name.to_owned(), vec![1])).into()]
            .concat();
    let tables =
        [one("kaggle/digits_train.csv", train.csv()), one("kaggle/digits_test.csv.gz", gzipped(test.csv().as_bytes()))]
            .concat();
    let kmnist = [("train", &train), ("test", &test)].into_iter().flat_map(|(split, set)| {
        let arrays = set.arrays(["imgs", "labels"], false).into_iter();
        arrays.map(move |(key, bytes)| {
            (format!("k/kmnist-{split}-{}", key.replace("npy", "npz")), zipped(&one("arr_0.npy", bytes)))
        })
    });
    let transposed = |set: &Set| {
        let turn = |pixels: &[u8]| (0..64).map(|place| pixels[place % 8 * 8 + place / 8]).collect();
        Set { images: set.images.iter().map(|(label, pixels)| (*label, turn(pixels))).collect(), ..*set }
    };
    let qmnist = |set: &Set, split: &str| {
        let rows = set.labels().into_iter().flat_map(|label| [label.into(), 326]);
        let words = [0xc02, set.images.len() as u32, 2].into_iter().chain(rows).flat_map(u32::to_be_bytes);
        [set.idx(split).remove(0), (format!("raw/{split}-labels-idx2-int"), words.collect())]
    };
    let mut linked = tar::Builder::new(Vec::new());
    for (name, bytes) in &idx {
        let (mut header, kept) = (tar::Header::new_gnu(), name.replace("idx", "kept"));
        header.set_entry_type(tar::EntryType::Symlink);
        header.set_size(0);
        linked.append_link(&mut header.clone(), name, format!("../{kept}")).unwrap();
        header.set_entry_type(tar::EntryType::Regular);
        header.set_size(bytes.len() as u64);
        linked.append_data(&mut header, kept, &bytes[..]).unwrap();
    }
    let expected = essence(one("a.npz", zipped(&keras(false))));
    for form in [
        [one("set/README", "x"), one("set/a.npz", zipped(&keras(false)))].concat(),
        kmnist.chain(one("k/kmnist_classmap.csv", "index,char")).collect(),
        [transposed(&train).idx("emnist-digits-train"), transposed(&test).idx("emnist-digits-test")].concat(),
        [qmnist(&train, "qmnist-train"), qmnist(&test, "qmnist-test")].concat(),
        one("linked.tar", linked.into_inner().unwrap()),
        one("floats.npz", zipped(&keras(true))),
        one("medmnist.npz", zipped(&medmnist.concat())),
        [idx.clone(), idx_gzipped.clone()].concat(),
        idx,
        idx_gzipped,
        one("pictures.zip", zipped(&pictures)),
        one("pictures.tgz", gzipped(&tarred(&pictures))),
        [train.pictures("Training"), test.pictures("validation")].concat(),
        pictures.clone(),
        one("kaggle.zip", zipped(&[tables.clone(), one("again/digits_train.csv", train.csv())].concat())),
        one("wrapped.zip", zipped(&one("a.npz", zipped(&keras(false))))),
        tables,
    ] {
        assert_eq!(essence(form.clone()), expected, "{}", form[0].0);
    }
    assert_eq!(read_files(pictures).unwrap().notes, ["The images came sorted by class, and were interleaved."]);
}

#[test]
fn colour_images_give_the_same_data_set_in_every_form() {
    let (train, test) = (Set::new(32, 3, 5, 1), Set::new(32, 3, 2, 2));
    let cifar = [train.cifar("c/data_batch_1.bin", &[]), test.cifar("c/test_batch.bin", &[])].concat();
    let planar = |set: &Set| {
        Set {
            images: set.images.iter().map(|(label, pixels)| (*label, Set::planes(pixels).collect())).collect(),
            ..*set
        }
        .csv()
    };
    let expected =
        essence([train.arrays(["x_train", "y_train"], false), test.arrays(["x_test", "y_test"], false)].concat());
    for form in [
        one("cifar-10-binary.tar.gz", gzipped(&tarred(&cifar))),
        [train.cifar("c/train.bin", &[19]), test.cifar("c/test.bin", &[19])].concat(),
        [train.pictures("train"), test.pictures("test")].concat(),
        [one("train.csv", train.csv()), one("test.csv", test.csv())].concat(),
        [one("planar/train.csv", planar(&train)), one("planar/test.csv", planar(&test))].concat(),
    ] {
        assert_eq!(essence(form.clone()), expected, "{}", form[0].0);
    }
    assert_eq!(
        essence([cifar, one("c/batches.meta.txt", "airplane\r\nautomobile\r\nbird\r\n\r\n")].concat()),
        (expected.0, ["airplane", "automobile", "bird"].map(str::to_owned).into())
    );
}

#[test]
fn a_table_reads_the_same_as_spreadsheets_save_it() {
    let clean = Set::new(4, 1, 6, 1).csv();
    let lines = |change: &dyn Fn(usize, &str) -> String| {
        clean.lines().enumerate().map(|(index, line)| change(index, line) + "\r\n").join("")
    };
    let label_last = |_, line: &str| line.split_once(',').map(|(label, rest)| format!("{rest},{label}")).unwrap();
    let without_header = |text: String| text.split_once('\n').unwrap().1.to_owned();
    for variant in [
        format!("\u{feff}{}", clean.replace(',', ";")).into_bytes(),
        [0xff, 0xfe].into_iter().chain(clean.replace(',', "\t").encode_utf16().flat_map(u16::to_le_bytes)).collect(),
        format!("sep=,\nMy digits,,,\n\n{clean},,,\n\n").into(),
        lines(&|index, line| if index == 0 { line.replace(',', ";") } else { line.replace(',', ",0;") }).into(),
        lines(&|index, line| if index == 0 { format!(",{line}") } else { format!("{index},{line},,") }).into(),
        lines(&|_, line| format!("\"{}\"", line.replace(',', "\",\""))).replace("label", " Label").into(),
        lines(&|_, line| line.rsplit(',').join(",")).into(),
        lines(&|index, line| format!("{line},{}", if index == 0 { "remark" } else { "fine" })).into(),
        lines(&label_last).into(),
        without_header(lines(&label_last)).into(),
        without_header(clean.clone()).into(),
    ] {
        assert_eq!(
            essence(one("a.CSV", variant.clone())),
            essence(one("a.csv", clean.clone())),
            "{}",
            String::from_utf8_lossy(&variant[..200])
        );
    }
}

#[test]
fn labels_keep_their_text_whatever_they_look_like() {
    let set = Set::new(8, 1, 5, 1);
    let table = |names: [&str; 3]| {
        let rows = set
            .images
            .iter()
            .map(|(label, pixels)| format!("\"{}\",{}\n", names[usize::from(*label)], pixels.iter().join(",")));
        one("a.csv", rows.collect::<String>())
    };
    let mut arrays = set.arrays(["x", "y"], false);
    arrays[1].1 = npy("|S2", false, &[15], &set.labels().iter().flat_map(|label| [b'a' + label, 0]).collect_vec());
    let with_header = |mut form: NamedFiles| {
        form[0].1.splice(..0, set.csv().split_inclusive('\n').next().unwrap().bytes());
        form
    };
    for (form, classes) in [
        (table(["Y", "N", "M"]), ["M", "N", "Y"]),
        (with_header(table(["1,1", "1,10", "2.0"])), ["1,1", "1,10", "2"]),
        (arrays, ["a", "b", "c"]),
    ] {
        let dataset = read_files(form).unwrap();
        assert_eq!(dataset.classes, classes);
        assert_eq!(dataset.train.labels.len() + dataset.test.labels.len(), 15);
    }
    let twice = ["a.npz", "b.npz"].map(|name| one(name, zipped(&set.arrays(["x", "y"], false)))).concat();
    assert!(message(read_files(twice)).contains("a.npz/x.npy, b.npz/x.npy; give one data set"));
}

#[test]
fn without_a_test_split_each_class_gives_a_fifth_and_the_first_images_hold_every_class() {
    let mut set = Set::new(8, 1, 50, 1);
    set.images.truncate(105);
    let dataset = read_files(set.pictures("pets")).unwrap();
    assert_eq!(dataset.preview().classes.iter().map(|class| class.counts).collect_vec(), [[40, 10], [40, 10], [4, 1]]);
    assert!([&dataset.train, &dataset.test].iter().all(|images| images.labels.starts_with(&[0, 1, 2])));
    let images = |bytes: &[u8]| bytes.chunks(64).map(<[u8]>::to_vec).sorted().collect_vec();
    assert_eq!(images(&[dataset.train.pixels.bytes(), dataset.test.pixels.bytes()].concat()), images(&set.pixels()));
    assert!(dataset.notes[0].contains("21 images, a fifth of each class"));
    let with_unlabelled = [set.pictures("train"), one("test/images/1.png", "x")].concat();
    for form in [one("a.csv", set.csv()), set.arrays(["x", "y"], false), set.idx("train"), with_unlabelled] {
        assert_eq!(essence(form).0, dataset.checksum());
    }
}

#[test]
fn a_stray_row_does_not_keep_sorted_data_from_being_interleaved() {
    let mut set = Set::new(4, 1, 100, 1);
    set.images.swap(40, 250);
    assert!(read_files(one("a.csv", set.csv())).unwrap().train.labels[..3].iter().all_unique());
}

#[test]
fn large_or_mixed_pictures_are_resized_and_whatever_is_left_out_is_named() {
    let (small, large) = (Set::new(8, 1, 2, 1).pictures("p"), Set::new(80, 3, 3, 1));
    let read = |files: NamedFiles, side| Dataset::read(Files::in_memory(files), side).unwrap();
    let clear = encoded(&image::RgbaImage::new(8, 8).into(), ImageFormat::Png);
    let mixed = read(
        [
            small,
            large.pictures("p")[6..].to_vec(),
            one("p/1/clear.png", clear),
            one("p/notes.txt", "x"),
            one("p/stray.png", "x"),
        ]
        .concat(),
        None,
    );
    assert_eq!((mixed.shape().height, mixed.shape().channels), (32, 3));
    for note in ["10 pictures were resized to 32×32", "1 transparent", "Not used: p/notes.txt, p/stray.png."] {
        assert!(mixed.notes.join(" ").contains(note), "{:?}", mixed.notes);
    }
    let shallow = Set { images: large.images.iter().step_by(2).cloned().collect(), ..large };
    let pictures = shallow.pictures("p")[..4].to_vec();
    let arrays = Set { images: shallow.images[..4].to_vec(), ..shallow }.arrays(["x", "y"], true);
    assert_eq!(read(pictures, Some(20)).checksum(), read(arrays, Some(20)).checksum());
}

#[test]
fn a_broken_or_ambiguous_file_is_named_with_its_cause() {
    let (set, colour) = (Set::new(4, 1, 3, 1), Set::new(32, 3, 1, 1));
    let cut = |mut files: NamedFiles| {
        files[0].1.pop();
        files
    };
    let (csv, archive) = (set.csv(), zipped(&set.pictures("p")));
    let other_idx =
        Set::new(4, 1, 3, 2).idx("train").into_iter().map(|(name, bytes)| (format!("other/{name}"), bytes)).collect();
    for (files, expected) in [
        (cut(set.idx("train")), "train-images-idx3-ubyte: its shape [9, 4, 4] needs 144 bytes, but it has 143"),
        (set.idx("train")[..1].to_vec(), "train-labels-idx1-ubyte is missing"),
        ([set.idx("train"), other_idx].concat(), "differ; keep one data set"),
        (
            cut(colour.cifar("data_batch_1.bin", &[])),
            "data_batch_1.bin: its 9218 bytes are not a whole number of images",
        ),
        (one("cifar-10-batches-py/data_batch_1", "x"), "download its binary version"),
        ([set.pictures("p"), one("p/2/cut.jpg", [0xff, 0xd8, 0xff])].concat(), "p/2/cut.jpg: it cannot be read"),
        (set.pictures("p")[..3].to_vec(), "sub-folder of its own"),
        (one("p.zip", &archive[..archive.len() / 2]), "damaged or incomplete"),
        (one("a.csv", csv.replacen("\n1,", "\n1,x", 1)), "line 5, column 2: `x"),
        (one("a.csv", csv.replacen("\n1,", "\n,", 1)), "line 5 has no label"),
        (one("a.csv", csv.replacen("\n1,", "\n1,7,", 1)), "line 5 has more cells"),
        (one("a.csv", csv.clone() + "2,7\n"), "line 11 has no value in column 3"),
        (one("a.csv", "label,a,b,c,d,e\n1,2,3,4,5,6\n"), "5 columns, which make no square image"),
        (one("a.csv", "0,5,5,5,1\n1,5,5,5,0\n"), "first column or the last"),
        ([one("a.csv", csv.clone()), one("b.csv", csv.clone())].concat(), "not clear which is for training"),
        (one("a.npz", zipped(&set.arrays(["pics", "tags"], false))), "but holds pics, tags"),
        ([set.idx("train"), Set::new(5, 1, 1, 1).idx("t10k")].concat(), "4x4x1 but the test images are 5x5x1"),
        ([set.pictures("p"), set.pictures("p/copy")].concat(), "in copy/…/0, either folder could be the class"),
        (
            one("a.csv", format!("label,a,b,c,d\n{}Cat.,1,2,3,4", "cat,1,2,3,4\n".repeat(5))),
            "`Cat.` looks like a slip for `cat`",
        ),
        (one("a.csv", format!("{csv}Total{}", ",9".repeat(16))), "looks like a summary"),
        (one("a.npz", ""), "the file is empty"),
    ] {
        let message = message(read_files(files));
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_file_past_the_limit_is_refused_before_it_is_read() {
    for path in ["x_train.npy", "train-images-idx3-ubyte", "data_batch_1.bin", "a.csv"] {
        let entries = [path, "train-labels-idx1-ubyte"].map(|path| Entry { path: path.to_owned(), size: 5 << 30 });
        let files = Files::new(entries[..if path.contains("idx") { 2 } else { 1 }].into(), |_| {
            Ok(Box::new(Cursor::new([0; 8])))
        });
        assert!(message(Dataset::read(files, None)).contains("5.0 GiB, over the limit of 4 GiB"), "{path}");
    }
}

#[test]
fn the_built_in_contact_sheet_holds_the_reference_images() {
    let archive = Dataset::read(Files::on_disk(&root().join("tests/reference/fashion.npz")).unwrap(), None).unwrap();
    assert_eq!(Dataset::built_in("fashion").unwrap().unwrap().checksum(), archive.checksum());
    assert_eq!(
        Dataset::unpack(&Dataset::built_in("fashion").unwrap().unwrap().pack().unwrap()).unwrap().checksum(),
        archive.checksum()
    );
}

#[test]
fn a_dropped_folder_shows_its_classes_and_a_broken_one_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    Set::new(8, 1, 5, 1).pictures("good").iter().for_each(|(name, bytes)| _ = written(&folder, name, bytes));
    let (mut user, broken) = (User::at(TINY), written(&folder, "bad.csv", "label,a,b,c,d\n1,2,x,4,5"));
    let rows = user.rows();
    assert!(user.drop_files(&[&broken]).client.messages.error.as_ref().unwrap().contains("bad.csv: line 2, column 3"));
    assert_eq!((user.rows(), user.client.view.page), (rows, Page::Network));
    let client = &user.drop_files(&[&folder.path().join("good")]).client;
    let preview = client.history.preview(&client.history.roster.runs[0].settings).unwrap();
    assert_eq!(
        (client.view.page, preview.summary().as_str()),
        (Page::Data, "12 training and 3 test images of 8×8×1, in 3 classes.")
    );
    let (code, text) = normscope(
        &folder,
        &["run", "--data", "good", "--batch", "4", "--steps", "2", "--out", "out", "--backend", "cpu"],
    );
    assert!(code == Some(0) && text.contains("good: 12 training") && text.contains("a fifth"), "{text}");
}
