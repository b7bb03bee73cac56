//! Reading, standardizing, ordering and shifting images.

use std::sync::Arc;

use itertools::Itertools;
use normscope::{
    data::{Batch, BatchOrder, Cursor, Feed, InputLayout},
    experiment::Split,
    random::Purpose,
};

use crate::support::*;

fn npz(images: &[u8], labels: &[u8]) -> Vec<u8> {
    zipped(
        &[("x_train", images), ("y_train", labels), ("x_test", images), ("y_test", labels)]
            .map(|(name, bytes)| (format!("{name}.npy"), bytes.to_vec())),
    )
}

fn input(feed: &Feed, indices: &[usize], shifts: &str) -> (Vec<f32>, Vec<f32>) {
    let (mut batch, layout) = (Batch::default(), InputLayout::ChannelsLast { pitch: feed.dataset.shape().channels });
    let shifts = settings(&format!("test_shift={shifts}")).test_shift;
    let stream = (0, Purpose::TestShift, 0);
    feed.fill(
        &mut batch,
        &normscope::data::Draw {
            split: Split::Train,
            indices,
            shifts: &shifts,
            augmentations: &[],
            padding: 0,
            stream,
        },
        layout,
    );
    (batch.images, batch.labels)
}

#[test]
fn the_same_images_give_the_same_input_in_every_form() {
    let pixels = ndarray::Array4::from_shape_fn((2, 5, 6, 3), |(n, y, x, c)| (n * 90 + y * 17 + x * 5 + c * c) as u8);
    let flat = |axes: [usize; 4]| pixels.view().permuted_axes(axes).iter().copied().collect_vec();
    let wide: Vec<u8> = pixels.iter().flat_map(|value| f64::from(*value).to_be_bytes()).collect();
    let (clean, labels) = (npy("|u1", false, &[2, 5, 6, 3], &flat([0, 1, 2, 3])), npy("|u1", false, &[2], &[7, 3]));
    let read = |images: &[u8], labels: &[u8]| {
        input(
            &Feed::new(Arc::new(read_files(vec![("set.npz".into(), npz(images, labels))]).unwrap()), None),
            &[0, 1],
            "",
        )
    };
    let expected = read(&clean, &labels);
    assert_eq!(expected.1, [1.0, 0.0], "classes are the distinct labels, sorted");
    assert_eq!(read(&npy(">f8", false, &[2, 5, 6, 3], &wide), &labels), expected);
    assert_eq!(read(&npy("|u1", true, &[2, 5, 6, 3], &flat([3, 2, 1, 0])), &labels), expected);
    assert_eq!(read(&npy("|u1", false, &[2, 3, 5, 6], &flat([0, 3, 1, 2])), &labels), expected);
    assert_eq!(read(&clean, &npy("|b1", false, &[2, 2], &[0, 1, 1, 0])), expected);
}

#[test]
fn a_broken_archive_names_the_cause() {
    let (images, labels) = (npy("|u1", false, &[2, 2, 2], &[0; 8]), npy("|u1", false, &[2], &[0, 1]));
    for (bytes, expected) in [
        (b"label,pixel1".to_vec(), "not an .npz archive"),
        (npz(&images, &npy("|u1", false, &[3], &[0; 3])), "`x_train` has 2 images but `y_train` has 3 labels"),
        (npz(&npy("|u1", false, &[2, 4], &[0; 8]), &labels), "images are (N, H, W)"),
        (npz(&npy("|u1", false, &[1 << 40, 2, 2], &[0; 8]), &labels), "shorter than its shape"),
        (npz(&npy("<f4", false, &[2, 1, 1], bytemuck::cast_slice(&[0.0, f32::NAN])), &labels), "NaN"),
    ] {
        let message = format!("{:#}", read_files(vec![("set.npz".into(), bytes)]).err().unwrap());
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn inputs_are_standardized_by_the_training_images_in_use() {
    let (images, _) = input(&feed(&settings("data=shapes&train_size=20")), &(0..20).collect_vec(), "");
    for channel in 0..3 {
        let values = ndarray::Array1::from_iter(images[channel..].iter().step_by(3).map(|value| f64::from(*value)));
        assert!(values.mean().unwrap().abs() < 1e-5 && (values.std(0.0) - 1.0).abs() < 1e-5);
    }
}

#[test]
fn each_shift_has_its_strength() {
    let feed = feed(&settings(""));
    let of = |shifts: &str| ndarray::Array1::from(input(&feed, &[0, 1, 2, 3], shifts).0);
    let roughness =
        |image: ndarray::Array1<f32>| image.iter().tuple_windows().map(|(a, b)| (a - b).powi(2)).sum::<f32>();
    assert_eq!(of("contrast:0.5,brightness:-1"), of("") * 0.5 - 1.0);
    assert!(((of("noise:0.5") - of("")).std(0.0) - 0.5).abs() < 0.03);
    assert!(
        roughness(of("blur:2")) < 0.5 * roughness(of("blur:0.7"))
            && roughness(of("blur:0.7")) < 0.7 * roughness(of(""))
    );
    assert!((of("blur:1").mean().unwrap() - of("").mean().unwrap()).abs() < 0.01);
}

#[test]
fn each_order_deals_an_epoch_once_and_drops_the_short_batch() {
    let labels = (0..26).map(|index| index % 3).collect_vec();
    let epochs = |order: &str| {
        let (mut order, mut cursor) =
            (BatchOrder::new(&settings(&format!("batch=3&order={order}")), Purpose::Order), Cursor::default());
        [(); 2].map(|()| (0..8).map(|_| order.next(&mut cursor, &labels).to_vec()).collect_vec())
    };
    assert_eq!(epochs("sequential")[1].concat(), (0..24).collect_vec());
    let [first, second] = epochs("shuffled");
    assert!(first != second && first.concat().iter().all_unique() && second.concat().iter().all_unique());
    let classes = epochs("by-class")[0]
        .iter()
        .map(|batch| batch.iter().map(|index| labels[*index]).all_equal_value().unwrap())
        .collect_vec();
    assert!(!classes.is_sorted());
}
