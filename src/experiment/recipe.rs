//! The values of the keys that alter images, or that say how many a probe takes.

use std::ops::RangeInclusive;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::{
    keys::check_range,
    value::{Value, choice},
};
use crate::spelling::{excerpt, fold};

choice!(ShiftKind {
    Contrast = "contrast",
    Brightness = "brightness",
    Noise = "noise",
    Blur = "blur",
    Style = "style",
    Pad = "pad",
});

const MOST_PADDING: f64 = 256.0;

/// A change to the standardized images, such as `noise:0.5`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shift {
    pub kind: ShiftKind,
    pub strength: f64,
}

impl ShiftKind {
    pub fn strengths(self) -> RangeInclusive<f64> {
        match self {
            Self::Brightness => -10.0..=10.0,
            Self::Style => 0.0..=3.0,
            Self::Pad => 0.0..=MOST_PADDING,
            _ => 0.0..=10.0,
        }
    }
}

impl Value for Shift {
    fn parse(text: &str) -> Result<Self> {
        let (kind, strength) = text.split_once(':').context("a shift has a kind and a strength, as in `noise:0.5`")?;
        let shift = Self { kind: Value::parse(kind)?, strength: Value::parse(strength.trim())? };
        check_range(&shift.strength, shift.kind.strengths())?;
        ensure!(shift.kind != ShiftKind::Pad || shift.strength.fract() == 0.0, "pad takes whole pixels, as in `pad:8`");
        Ok(shift)
    }

    fn show(&self) -> String {
        format!("{}:{}", self.kind.show(), self.strength.show())
    }
}

/// A random change to each training image and its mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Augmentation {
    /// Left to right, half of the time.
    Flip,
    /// Pads by this many pixels, then crops at random.
    Crop(usize),
}

impl Value for Augmentation {
    fn parse(text: &str) -> Result<Self> {
        match text.split_once(':').map(|(kind, pixels)| (fold(kind), pixels.trim())) {
            None if ["flip", "hflip"].contains(&fold(text).as_str()) => Ok(Self::Flip),
            Some((kind, pixels)) if kind == "crop" => {
                let pixels = usize::parse(pixels)?;
                check_range(&pixels, 0.0..=MOST_PADDING).map(|()| Self::Crop(pixels))
            }
            _ => bail!("`{}` is neither `flip` nor a crop with its padding, such as `crop:4`", excerpt(text)),
        }
    }

    fn show(&self) -> String {
        match self {
            Self::Flip => "flip".to_owned(),
            Self::Crop(pixels) => format!("crop:{pixels}"),
        }
    }
}

/// How many images of a split.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Amount {
    First(usize),
    All,
}

impl Value for Amount {
    fn parse(text: &str) -> Result<Self> {
        if fold(text) == "all" { Ok(Self::All) } else { usize::parse(text).map(Self::First) }
    }

    fn show(&self) -> String {
        if let Self::First(count) = self { count.show() } else { "all".to_owned() }
    }

    fn numbers(&self) -> Vec<f64> {
        if let Self::First(count) = self { count.numbers() } else { Vec::new() }
    }
}
