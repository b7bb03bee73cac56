//! The TIFF files that the `image` crate leaves out: measurements as floats or wide integers, and palettes.

use std::io::Cursor;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use ndarray::Array4;
use tiff::{
    decoder::{Decoder, DecodingResult},
    tags::{ByteOrder, PhotometricInterpretation, SampleFormat, Tag, Type},
};

use crate::data::Pixels;

/// Absent if this is no such file. Measurements keep their values, which may be on any scale.
pub fn decode(bytes: &[u8]) -> Result<Option<Pixels>> {
    let Ok(mut decoder) = Decoder::new(Cursor::new(bytes)) else { return Ok(None) };
    let mut tag = |tag, usual: u16| {
        anyhow::Ok(decoder.find_tag_unsigned_vec(tag)?.and_then(|all| all.first().copied()).unwrap_or(usual))
    };
    let bits = tag(Tag::BitsPerSample, 1)?;
    if tag(Tag::PhotometricInterpretation, 1)? == PhotometricInterpretation::RGBPalette.to_u16() {
        return from_palette(bytes, decoder, bits.into()).map(Some);
    }
    let unsigned = SampleFormat::Uint.to_u16();
    if bits <= 16 && tag(Tag::SampleFormat, unsigned)? == unsigned {
        return Ok(None);
    }
    let channels = usize::from(tag(Tag::SamplesPerPixel, 1)?);
    ensure!([1, 3].contains(&channels), "it has {channels} channels of measurements; save such images in an .npz file");
    let (width, height) = decoder.dimensions()?;
    let mut samples = DecodingResult::U8(Vec::new());
    let is_planar = decoder.read_image_to_buffer(&mut samples)?.planes > 1;
    macro_rules! floats {
        ($($kind:ident),*) => {
            match samples {
                DecodingResult::F32(values) => values,
                DecodingResult::F16(values) => values.into_iter().map(f32::from).collect(),
                $(DecodingResult::$kind(values) => values.into_iter().map(|value| value as f32).collect(),)*
            }
        };
    }
    let values = floats!(U8, U16, U32, U64, I8, I16, I32, I64, F64);
    let [height, width] = [height, width].map(|side| side as usize);
    Ok(Some(Pixels::Floats(if is_planar {
        Array4::from_shape_vec((1, channels, height, width), values)?
            .permuted_axes([0, 2, 3, 1])
            .as_standard_layout()
            .into_owned()
    } else {
        Array4::from_shape_vec((1, height, width, channels), values)?
    })))
}

/// The library refuses a palette, but reads the same file's indices once it is marked as grey.
fn from_palette(bytes: &[u8], mut decoder: Decoder<Cursor<&[u8]>>, bits: usize) -> Result<Pixels> {
    ensure!([1, 2, 4, 8].contains(&bits), "its palette has {bits} bits");
    let palette = decoder.get_tag_u16_vec(Tag::ColorMap)?;
    ensure!(palette.len() == 3 << bits, "its palette is incomplete");
    let is_little = decoder.byte_order() == ByteOrder::LittleEndian;
    let short = |value: u16| if is_little { value.to_le_bytes() } else { value.to_be_bytes() };
    // BigTIFF, version 43, counts in eight bytes where TIFF counts in two or four.
    let (first_entry, entry_size, value_at) = if bytes[2..4] == short(43) { (8, 20, 12) } else { (2, 12, 8) };
    let wanted = [short(Tag::PhotometricInterpretation.to_u16()), short(Type::SHORT.to_u16())].concat();
    let directory = decoder.ifd_pointer().context("it has no directory")?.0 as usize + first_entry;
    let mut grey = bytes.to_vec();
    let entry = grey[directory..].chunks_exact_mut(entry_size).find(|entry| entry.starts_with(&wanted));
    entry.context("its directory is damaged")?[value_at..][..2]
        .copy_from_slice(&short(PhotometricInterpretation::BlackIsZero.to_u16()));
    let DecodingResult::U8(packed) = Decoder::new(Cursor::new(grey))?.read_image()? else {
        bail!("its indices are not bytes")
    };
    let (width, height) = decoder.dimensions().map(|(width, height)| (width as usize, height as usize))?;
    let indices = packed.chunks_exact((width * bits).div_ceil(8)).flat_map(|row| {
        (0..width).map(move |x| usize::from(row[x * bits / 8] >> (8 - bits - x * bits % 8)) & ((1 << bits) - 1))
    });
    let colours = indices.flat_map(|index| [0, 1, 2].map(|channel| (palette[(channel << bits) + index] >> 8) as u8));
    Ok(Pixels::Bytes(Array4::from_shape_vec((1, height, width, 3), colours.collect_vec())?))
}
