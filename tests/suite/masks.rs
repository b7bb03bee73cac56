//! Segmentation: masks in the forms that people have them in, training on them, and what the shipped experiments show.

use std::io::Cursor;

use image::{DynamicImage, GrayImage, ImageBuffer, ImageFormat, Luma, Rgb, RgbImage, Rgba, RgbaImage, imageops};
use itertools::Itertools;
use normscope::{
    data::{Batch, Dataset, Draw, Files, InputLayout, NO_LABEL, UNLABELLED},
    experiment::{Experiment, edit},
    lab::Command,
    net::Plan,
    random::Purpose,
    record::{Metric, RunRecord},
};
use rand::RngExt;

use crate::{
    imports::{essence, gzipped, one, tarred},
    saved::{restored, saved},
    support::*,
};

const COUNT: usize = 15;
/// Where there are splits, this many are for training.
const TRAINING: usize = 10;
const WIDTH: u32 = 24;
const HEIGHT: u32 = 20;
/// In the order in which colours are sorted.
const COLOURS: [[u8; 3]; 4] = [[0, 0, 0], [0, 0, 128], [0, 128, 0], [128, 0, 0]];

/// Boxes of the classes 1 to 3, clear of the edges. One mask is empty.
fn mask(index: usize) -> GrayImage {
    let (mut rng, mut mask) = (rng(index as u64), GrayImage::new(WIDTH, HEIGHT));
    for class in (1..=3u8).filter(|_| index != 3) {
        let [left, top] = [(); 2].map(|()| rng.random_range(2..12i64));
        imageops::replace(&mut mask, &GrayImage::from_pixel(9, 6, Luma([class])), left, top);
    }
    mask
}

/// A noisy picture whose brightness gives away each pixel's class.
fn picture(index: usize) -> GrayImage {
    let (mut rng, mut picture) = (rng(100 + index as u64), mask(index));
    picture.iter_mut().for_each(|value| *value = 60 * *value + rng.random_range(0..40u8));
    picture
}

fn mapped<P: image::Pixel>(index: usize, pixel: impl Fn(u8) -> P) -> ImageBuffer<P, Vec<P::Subpixel>> {
    let mask = mask(index);
    ImageBuffer::from_fn(WIDTH, HEIGHT, |x, y| pixel(mask[(x, y)][0]))
}

fn binary(index: usize, ink: u8) -> GrayImage {
    mapped(index, |class| Luma([class.min(1) * ink]))
}

fn coloured(index: usize) -> RgbImage {
    mapped(index, |class| Rgb(COLOURS[usize::from(class)]))
}

/// With no labels in its two outer rings of pixels.
fn framed(index: usize) -> GrayImage {
    let mut framed = GrayImage::from_pixel(WIDTH, HEIGHT, Luma([UNLABELLED]));
    imageops::replace(&mut framed, &imageops::crop_imm(&mask(index), 2, 2, WIDTH - 4, HEIGHT - 4).to_image(), 2, 2);
    framed
}

fn encoded(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

fn as_png(image: impl Into<DynamicImage>) -> Vec<u8> {
    encoded(image, ImageFormat::Png)
}

/// A PNG of few bits a pixel, which is grey if the palette is empty.
fn packed(values: &GrayImage, bits: usize, palette: &[[u8; 3]]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, WIDTH, HEIGHT);
    encoder.set_depth(png::BitDepth::from_u8(bits as u8).unwrap());
    if !palette.is_empty() {
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_palette(palette.concat());
    }
    let byte = |values: &[u8]| values.iter().fold(0usize, |byte, value| (byte << bits) | usize::from(*value)) as u8;
    let mut writer = encoder.write_header().unwrap();
    writer.write_image_data(&values.as_raw().chunks(8 / bits).map(byte).collect_vec()).unwrap();
    writer.finish().unwrap();
    bytes
}

fn voc_mask(index: usize) -> Vec<u8> {
    let mut palette = [[224, 224, 192]; 256];
    palette[..4].copy_from_slice(&[[0, 0, 0], [128, 0, 0], [0, 128, 0], [128, 128, 0]]);
    packed(&framed(index), 8, &palette)
}

/// In a path, `#` is the file's number, `%` that within its split, and `SPLIT` the split.
fn filed(path: &str, bytes: impl Fn(usize) -> Vec<u8>) -> NamedFiles {
    let named = |index: usize| {
        let path = path.replace('#', &index.to_string()).replace('%', &(index % TRAINING).to_string());
        path.replace("SPLIT", if index < TRAINING { "train" } else { "val" })
    };
    (0..COUNT).map(|index| (named(index), bytes(index))).collect()
}

fn laid_out([pictures, masks]: [&str; 2], mask: impl Fn(usize) -> Vec<u8>) -> NamedFiles {
    [filed(pictures, |index| as_png(picture(index))), filed(masks, mask)].concat()
}

fn in_folders(mask: impl Fn(usize) -> Vec<u8>) -> NamedFiles {
    laid_out(["images/#.png", "masks/#.png"], mask)
}

fn plain(index: usize) -> Vec<u8> {
    as_png(mask(index))
}

fn arrays(mask: impl Fn(usize) -> GrayImage, is_split: bool) -> NamedFiles {
    let parts = if is_split { vec![("_train", 0..TRAINING), ("_test", TRAINING..COUNT)] } else { vec![("", 0..COUNT)] };
    let mut files = Vec::new();
    for (split, range) in parts {
        let shape = [range.len(), HEIGHT as usize, WIDTH as usize];
        let pictures = range.clone().flat_map(|index| picture(index).into_raw()).collect_vec();
        let masks = range.flat_map(|index| mask(index).into_raw()).collect_vec();
        files.push((format!("x{split}.npy"), npy("|u1", false, &shape, &pictures)));
        files.push((format!("y{split}.npy"), npy("|u1", false, &shape, &masks)));
    }
    files
}

fn checksum(files: NamedFiles) -> u32 {
    essence(files).0
}

fn without(mut files: NamedFiles, path: &str) -> NamedFiles {
    files.retain(|(own, _)| own != path);
    files
}

#[test]
fn arrays_keep_each_pixels_class_and_255_has_no_label() {
    let dataset = read_files(one("set.npz", zipped(&arrays(framed, true)))).unwrap();
    assert_eq!(dataset.classes, ["0", "1", "2", "3"]);
    assert_eq!(dataset.test.mask(1).unwrap(), framed(TRAINING + 1).into_raw());
    let dataset = read_files(arrays(|index| binary(index, 255), true)).unwrap();
    assert_eq!(dataset.classes, ["black", "white"]);
    assert_eq!(dataset.train.mask(0).unwrap(), binary(0, 1).into_raw());
}

#[test]
fn every_layout_gives_the_set_that_arrays_give() {
    let [whole, split] = [false, true].map(|is_split| checksum(arrays(mask, is_split)));
    for paths in [
        ["images/#.png", "masks/#.png"],
        ["#.png", "#_mask.png"],
        ["segmentation/#.png", "segmentation/#_mask.png"],
        ["mask_data/mask_data/raw/#.png", "mask_data/mask_data/gt/#.png"],
        ["img_#.png", "mask_#.png"],
        ["images/img#.png", "masks/mask#.png"],
        ["case#/image.png", "case#/mask.png"],
        ["lung_images/#.png", "lung_masks/#.png"],
        ["DUTS-TR-Image/#.PNG", "DUTS-TR-Mask/#.png"],
        ["Original/#.png", "Ground Truth/#.png"],
        ["raw/#.png", "mask/#.png"],
        ["train/#_01.png", "train_masks/#_01_mask.png"],
        ["images/Abyssinian_#.png", "annotations/trimaps/Abyssinian_#.png"],
        ["Kvasir-SEG/images/cju#gt.png", "Kvasir-SEG/masks/cju#gt.png"],
    ] {
        assert_eq!(checksum(laid_out(paths, plain)), whole, "{paths:?}");
    }
    for paths in [
        ["SPLIT/images/%.png", "SPLIT/masks/%.png"],
        ["ADE/images/SPLIT/ADE_SPLIT_%.png", "ADE/annotations/SPLIT/ADE_SPLIT_%.png"],
        ["img_dir/SPLIT/%.png", "ann_dir/SPLIT/%.png"],
        ["SPLIT/%.png", "SPLITannot/%.png"],
    ] {
        let files = laid_out(paths, plain);
        let archives = [one("set.zip", zipped(&files)), one("set.tar.gz", gzipped(&tarred(&files)))];
        for files in archives.into_iter().chain([files]) {
            assert_eq!(checksum(files), split, "{paths:?}");
        }
    }
    for extra in ["preview.png", "test/images/unlabelled.png", "masks/orphan.png"] {
        let dataset = read_files([in_folders(plain), one(extra, plain(0))].concat()).unwrap();
        assert_eq!(dataset.checksum(), whole, "{extra}");
        assert!(dataset.notes.contains(&format!("Not used: {extra}.")), "{:?}", dataset.notes);
    }
}

#[test]
fn voc_gives_its_listed_splits_and_its_classes_by_palette_index() {
    let list = |range: std::ops::Range<usize>| range.map(|index| format!("2007_{index}\r\n")).join("");
    let files = [
        laid_out(["VOC/JPEGImages/2007_#.png", "VOC/SegmentationClass/2007_#.png"], voc_mask),
        filed("VOC/SegmentationObject/2007_#.png", |index| as_png(binary(index, 1))),
        one("VOC/JPEGImages/2008_0.png", as_png(picture(0))),
        one("VOC/ImageSets/Segmentation/train.txt", list(0..TRAINING)),
        one("VOC/ImageSets/Segmentation/val.txt", list(TRAINING..COUNT)),
    ]
    .concat();
    assert_eq!(essence(files.clone()), essence(arrays(framed, true)));
    let message = message(read_files(without(files, "VOC/SegmentationClass/2007_4.png")));
    assert!(message.contains("JPEGImages/2007_4.png has no mask"), "{message}");
}

#[test]
fn every_way_of_storing_classes_gives_the_same_masks() {
    let reordered = |index: usize| {
        let mut palette = COLOURS;
        palette.rotate_right(index % 4);
        packed(&mapped(index, |class| Luma([(class + index as u8) % 4])), 2, &palette)
    };
    let overlay = |index: usize| -> RgbaImage {
        mapped(index, |class| {
            let [red, green, blue] = COLOURS[usize::from(class)];
            Rgba([red, green, blue, class.min(1) * 100])
        })
    };
    let clean = checksum(arrays(mask, false));
    for (form, files) in [
        ("from 1", in_folders(|index| as_png(mapped(index, |class| Luma([class + 1]))))),
        ("grey as colour", in_folders(|index| as_png(mapped(index, |class| Rgb([class; 3]))))),
        ("16 bits", in_folders(|index| as_png(mapped(index, |class| Luma([u16::from(class) * 1000]))))),
        ("colours", in_folders(|index| as_png(coloured(index)))),
        ("a translucent overlay", in_folders(|index| as_png(overlay(index)))),
        ("one palette", in_folders(|index| packed(&mask(index), 2, &COLOURS))),
        ("a palette each", in_folders(reordered)),
        ("some palettes", in_folders(|index| if index < 7 { plain(index) } else { packed(&mask(index), 8, &COLOURS) })),
        ("TIFF", laid_out(["#.png", "#_mask.tif"], |index| encoded(mask(index), ImageFormat::Tiff))),
    ] {
        assert_eq!(checksum(files), clean, "{form}");
    }
    let clean = checksum(arrays(|index| binary(index, 1), false));
    for (form, files) in [
        ("white", in_folders(|index| as_png(binary(index, 255)))),
        ("1 bit", in_folders(|index| packed(&binary(index, 1), 1, &[]))),
        ("black on clear", in_folders(|index| as_png(mapped(index, |class| Rgba([0, 0, 0, class.min(1) * 255]))))),
    ] {
        assert_eq!(checksum(files), clean, "{form}");
    }
}

#[test]
fn resizing_blends_no_labels() {
    let spaced = |index: usize| mapped(index, |class| Luma([class * 50]));
    for files in [arrays(spaced, true), laid_out(["SPLIT/#.png", "SPLIT/#_mask.png"], |index| as_png(spaced(index)))] {
        let dataset = Dataset::read(Files::in_memory(files), Some(4)).unwrap();
        assert_eq!(dataset.classes, ["0", "50", "100", "150"]);
        let whole = mask(0);
        let centres = itertools::iproduct!(0..4u32, 0..4u32).map(|(y, x)| whole[(6 * x + 3, 5 * y + 2)][0]);
        assert_eq!(dataset.train.mask(0).unwrap(), centres.collect_vec());
    }
}

#[test]
fn a_faulty_mask_is_named_with_its_fault() {
    let with_seventh =
        |bytes: Vec<u8>| in_folders(|index| if index == 7 { bytes.clone() } else { as_png(binary(index, 255)) });
    let jpeg = |index: usize| encoded(binary(index, 255), ImageFormat::Jpeg);
    for (files, expected) in [
        (without(in_folders(plain), "masks/4.png"), "images/4.png has no mask"),
        (without(laid_out(["#.png", "#_mask.png"], plain), "4_mask.png"), "4.png has no mask"),
        (laid_out(["leftImg8bit/#_leftImg8bit.png", "gtFine/#_gtFine_labelIds.png"], plain), "8bit.png has no mask"),
        ([in_folders(plain), one("masks/2_mask.png", plain(2))].concat(), "could be the mask of images/2.png"),
        (with_seventh(as_png(GrayImage::new(12, 10))), "masks/7.png is 12×10, but its picture is 24×20"),
        (with_seventh(plain(7)[..60].to_vec()), "masks/7.png: it cannot be read"),
        (with_seventh(as_png(binary(7, 1))), "masks/7.png marks its objects with 1"),
        (with_seventh(as_png(imageops::blur(&binary(7, 255), 0.6))), "masks/7.png has"),
        (laid_out(["images/#.png", "masks/#.jpg"], jpeg), "masks/0.jpg: JPEG has smeared"),
        (in_folders(|_| plain(3)), "no more than one value"),
    ] {
        let message = message(read_files(files));
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn classes_that_are_named_like_masks_stay_classes() {
    let photographs = |path: &str, first: usize| filed(path, |index| as_png(picture(first + index)));
    for classes in [["mask", "no_mask"], ["with_mask", "without_mask"], ["face", "mask"], ["gloves", "masks"]] {
        let files = [0, 1].map(|class| photographs(&format!("set/{}/#.png", classes[class]), class * COUNT));
        let dataset = read_files(files.concat()).unwrap();
        assert!(!dataset.has_masks() && dataset.classes == classes, "{:?}", dataset.classes);
    }
    // Drawings are as flat as masks.
    for target in [photographs("SPLIT/target/%.png", COUNT), filed("SPLIT/target/%.png", |index| plain(COUNT + index))]
    {
        let dataset = read_files([filed("SPLIT/other/%.png", plain), target].concat()).unwrap();
        assert!(!dataset.has_masks() && dataset.classes == ["other", "target"], "{:?}", dataset.classes);
    }
}

fn on_disk(folder: &tempfile::TempDir, mask: impl Fn(usize) -> GrayImage) -> String {
    format!("data={}", written(folder, "set.npz", zipped(&arrays(mask, true))).display())
}

#[test]
fn augmentation_moves_each_mask_with_its_picture() {
    let folder = tempfile::tempdir().unwrap();
    let drawn = |keys: &str| {
        let settings = settings(&format!("{}&{keys}", on_disk(&folder, mask)));
        let (feed, indices, mut batch) = (feed(&settings), (0..TRAINING).collect_vec(), Batch::default());
        let draw = Draw::for_training(&settings, &indices, Purpose::TrainShift, 0);
        feed.fill(&mut batch, &draw, InputLayout::ChannelsLast { pitch: 1 });
        let [mean, deviation] = feed.channel_moments[0];
        for (value, label) in batch.images.iter().zip_eq(&batch.labels).filter(|(_, label)| **label != NO_LABEL) {
            assert_eq!((((value * deviation + mean) * 255.0).round() / 60.0).floor(), *label, "{keys}");
        }
        batch.labels
    };
    let [still, flipped, cropped] = ["", "augment=flip", "augment=flip,crop:3"].map(drawn);
    assert!(still != flipped && !flipped.contains(&NO_LABEL));
    let outside = cropped.iter().filter(|label| **label == NO_LABEL).count();
    assert!((1..cropped.len() / 3).contains(&outside), "{outside}");
}

#[test]
fn a_saved_lab_with_masks_resumes_exactly() {
    let folder = tempfile::tempdir().unwrap();
    let mut bench = Bench::tiny(&format!("{}&net=unet&augment=flip,crop:2", on_disk(&folder, framed)));
    bench.step(5).act("norm=gn:2+ws").step(2).act("test_shift=pad:3").step(2);
    let mut resumed = restored(&written(&folder, "a.normscope", saved(&mut bench)));
    assert_eq!(resumed.step(11).rows(), bench.step(11).rows());
    assert!(resumed.probe(0).overall(Metric::TestMiou).is_some_and(|miou| miou > 0.0));
}

#[test]
fn a_probes_memory_does_not_grow_with_the_classes_and_too_much_is_refused() {
    let settings = settings("data=scenes&net=unet&stem_stride=1");
    let mut net = described_network(&settings, &feed(&settings));
    let [few, many] = [2, 255].map(|classes| {
        net.classes = classes;
        Plan::footprint(&net, &settings, 256) - Plan::footprint(&net, &settings, 1)
    });
    assert!(few > 0.0 && (many - few).abs() < 1.0, "{few} {many}");
    for (keys, expected) in [("net=unet&stem_stride=1&test_shift=pad:256", "memory budget"), ("net=mlp", "use unet")] {
        let refusal = Bench::empty(cpu()).refusal(Command::Open(experiment(&format!("data=scenes&{keys}"))));
        assert!(refusal.contains(expected), "{refusal}");
    }
}

/// No labelled pixel sees the border through the two convolutions, so only a normalizer can carry it there.
#[test]
fn padding_reaches_distant_pixels_only_through_statistics_of_the_picture() {
    let folder = tempfile::tempdir().unwrap();
    let data = on_disk(&folder, framed);
    let moved = |norm: &str| {
        let mut bench =
            Bench::on(cpu(), experiment(&format!("{data}&widths=8&blocks=2&stem_stride=1&batch=2&norm={norm}")));
        let before = bench.step(50).last("run", Metric::TestLoss);
        (bench.act("test_shift=pad:32").last("run", Metric::TestLoss) / before - 1.0).abs()
    };
    let [bn, pixel, gn, ln] = ["bn", "ln-pixel", "gn:4", "ln"].map(moved);
    assert!(bn.max(pixel) < 1e-4 && gn.min(ln) > 1e-3, "{bn} {pixel} {gn} {ln}");
}

fn shipped(file: &str) -> Experiment {
    from_file(&root().join(format!("experiments/{file}.toml")))
}

/// On seeds other than 0 to 5, from which the thresholds were chosen. It probes one step ahead of the padding too.
fn run_unseen(file: &str, before: &str) -> Bench {
    let edits = [("seed", "100"), ("seeds", "3"), ("probe_every", "9999"), ("probe_at", before)];
    Bench::finished(shipped(file).edited(&edits.map(|(key, value)| edit(key, value))).unwrap())
}

fn at(step: u64, metric: Metric) -> impl Fn(&RunRecord) -> Option<f32> {
    move |history| history.probes.iter().find(|probe| probe.step == step)?.overall(metric)
}

#[test]
fn at_batch_one_ws_beats_bn_and_padding_hurts_gn_but_not_bn() {
    // The two files train alike, so one set of runs serves both.
    let mut unpadded = shipped("masks-padded").runs;
    unpadded.iter_mut().for_each(|run| run.changes = Default::default());
    assert_eq!(unpadded, shipped("masks-batch-one").runs);

    let bench = run_unseen("masks-padded", "4095");
    let names = ["BN", "GN", "GN+WS", "BCN+WS"];
    let trained @ [bn, _, ws, bcn] = names.map(|name| bench.mean(name, at(4095, Metric::TestMiou)));
    assert!(ws.min(bcn) > bn + 0.04, "{trained:?}");
    let own_statistics = bench.mean("BN", at(4095, Metric::TestMiouBatch));
    assert!(own_statistics > bn + 0.02, "{own_statistics} {bn}");
    let lost @ [bn, gn, ws, bcn] =
        [0, 1, 2, 3].map(|index| trained[index] - bench.last(names[index], Metric::TestMiou));
    assert!(bn.abs() < 0.04 && gn > 0.04 && ws > 0.07 && bcn < ws, "{lost:?}");
}

#[test]
fn padding_breaks_a_classifier_under_every_normalizer() {
    let bench = run_unseen("padded-batch", "399");
    for name in ["BN", "GN", "LN"] {
        let (before, after) = (bench.mean(name, at(399, Metric::TestAccuracy)), bench.last(name, Metric::TestAccuracy));
        assert!(after < before - 0.3, "{name}: {before} {after}");
    }
}
