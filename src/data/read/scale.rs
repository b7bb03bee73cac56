//! Puts the splits on one scale, and refuses values that would swamp the others once the images are standardized.

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use ndarray::Array4;

use crate::data::Pixels;

/// Values that lie this many times further out than all the rest span are not on their scale.
const FAR: f64 = 20.0;
/// So many different values at either end of a channel may be strays.
const MOST_STRAYS: usize = 64;

fn values(floats: &Array4<f32>) -> &[f32] {
    floats.as_slice().expect("pixels are in standard layout")
}

/// Makes bytes of floats that are bytes over `scale` in disguise, and says whether they were.
pub fn to_bytes(pixels: &mut Pixels, scale: f32) -> bool {
    let fits = is_bytes(pixels, scale);
    if let (Pixels::Floats(floats), true) = (&pixels, fits) {
        *pixels = Pixels::Bytes(floats.mapv(|value| (value * scale + 0.5) as u8));
    }
    fits
}

fn is_bytes(pixels: &Pixels, scale: f32) -> bool {
    let Pixels::Floats(floats) = pixels else { return true };
    let within = |slack: f32| {
        values(floats).iter().all(|value| (value * scale - f32::from((value * scale + 0.5) as u8)).abs() <= slack)
    };
    // Faint images lie all within the slack of one byte, and rounding would leave nothing of them.
    within(1e-3) && {
        let [low, high] = pixels.range();
        (high - low) * scale > 0.5 || within(0.0)
    }
}

/// The training split comes first.
pub fn unify(splits: &mut [&mut Pixels], notes: &mut Vec<String>) -> Result<()> {
    // Beside bytes that are only 0 and 1, a float's 1 is that 1.
    let is_binary = splits.iter().any(|pixels| matches!(pixels, Pixels::Bytes(bytes) if bytes.iter().all(|byte| *byte <= 1) && bytes.iter().contains(&1)));
    let scale_of =
        |pixels: &&mut Pixels| [255.0, 1.0].into_iter().skip(is_binary.into()).find(|scale| is_bytes(pixels, *scale));
    if let Some(scales) = splits.iter().map(scale_of).collect::<Option<Vec<f32>>>() {
        splits.iter_mut().zip(scales).for_each(|(pixels, scale)| _ = to_bytes(pixels, scale));
    }
    for (pixels, name) in splits.iter().zip(["in the training images", "in the test images"]) {
        check_strays(pixels).and_then(|()| check_one_scale(pixels)).context(name)?;
    }
    let [train, test] = &*splits else { return Ok(()) };
    let [low, high] = train.range();
    let [test_low, test_high] = test.range();
    let ranges =
        format!("training values run from {low:?} to {high:?}, and the test values from {test_low:?} to {test_high:?}");
    let spans = [f64::from(high) - f64::from(low), f64::from(test_high) - f64::from(test_low)];
    let whole = f64::from(high.max(test_high)) - f64::from(low.min(test_low));
    let least = spans[0].min(spans[1]);
    // A blank split has no scale of its own.
    let least = if least > 0.0 { least } else { spans[0].max(spans[1]) };
    ensure!(whole <= FAR * least, "the {ranges}; save both on one scale");
    notes.extend((whole > 1.9 * least).then(|| format!("The {ranges}.")));
    Ok(())
}

/// A channel's lowest and highest few values, in order and each once.
fn extremes<'a>(values: impl Iterator<Item = &'a f32>) -> Vec<f64> {
    let mut kept = Vec::<f32>::new();
    let mut previous = f32::NAN;
    for value in values.copied() {
        let is_inner = kept.len() == 2 * MOST_STRAYS && (kept[MOST_STRAYS - 1]..=kept[MOST_STRAYS]).contains(&value);
        if is_inner || std::mem::replace(&mut previous, value) == value {
            continue;
        }
        let place = kept.partition_point(|own| *own < value);
        if kept.get(place) != Some(&value) {
            kept.insert(place, value);
            if kept.len() > 2 * MOST_STRAYS {
                kept.remove(MOST_STRAYS);
            }
        }
    }
    kept.into_iter().map(f64::from).collect()
}

/// Finds a marker for missing data, such as -9999. Nobody but the user knows what should stand in its place.
pub fn check_strays(pixels: &Pixels) -> Result<()> {
    let Pixels::Floats(floats) = pixels else { return Ok(()) };
    let shape = pixels.dim().1;
    let values = values(floats);
    for channel in 0..shape.channels {
        let ends = extremes(values[channel..].iter().step_by(shape.channels));
        let most = (ends.len() - 1) / 2;
        for (below, above) in
            (0..=most).cartesian_product(0..=most).filter(|(below, above)| (1..=most).contains(&(below + above)))
        {
            let lows = &ends[..below];
            let highs = &ends[ends.len() - above..];
            let low = ends[below];
            let high = ends[ends.len() - 1 - above];
            let gaps = lows.last().map(|stray| low - stray).into_iter().chain(highs.first().map(|stray| stray - high));
            // 0 is the usual ground of a masked image.
            let stray = lows.iter().chain(highs.iter().rev()).find(|stray| **stray != 0.0);
            if let Some(stray) = stray.filter(|_| gaps.clone().all(|gap| gap > FAR * (high - low))) {
                let [stray, low, high] = [*stray, low, high].map(|value| value as f32);
                let image = values.iter().position(|value| *value == stray).unwrap_or(0) / shape.values() + 1;
                bail!(
                    "image {image} holds {stray:?}, while the other values run from {low:?} to {high:?}; if that marks missing data, replace it by an ordinary value"
                );
            }
        }
    }
    Ok(())
}

/// Sets that were joined may have some images in 0..1 and others in 0..255.
fn check_one_scale(pixels: &Pixels) -> Result<()> {
    let Pixels::Floats(floats) = pixels else { return Ok(()) };
    let brightest = values(floats)
        .chunks_exact(pixels.dim().1.values())
        .map(|image| image.iter().fold(0.0, |most: f32, value| most.max(*value)));
    let brightest = brightest.collect_vec();
    let first = |low: f32, high: f32| brightest.iter().position(|value| low < *value && *value <= high);
    if let (Some(dim), None, Some(bright)) = (first(0.2, 1.0), first(1.0, FAR as f32), first(FAR as f32, f32::MAX)) {
        bail!(
            "image {} stays within 0..1, while image {} reaches {:?}; save them all on one scale",
            dim + 1,
            bright + 1,
            brightest[bright]
        );
    }
    Ok(())
}
