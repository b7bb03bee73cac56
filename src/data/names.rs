//! What a file's name says: its last part, whether the user dropped it, and whether it is of a kind that we cannot read.

use anyhow::{Result, bail};

use crate::experiment::is_built_in;

/// Starts the name of a file that was handed to a browser. Such a name is private, so no server is ever asked for it.
pub const DROPPED: &str = "dropped:/";

/// The last part of a path of any system.
pub fn file_name(path: &str) -> &str {
    path.trim_end_matches(['/', '\\']).rsplit(['/', '\\']).next().unwrap_or_default()
}

/// The name that finds a file in the current folder, even if a built-in set has that name too.
pub fn name_without_folder(path: &str) -> String {
    let name = file_name(path);
    if is_built_in(name) { format!("./{name}") } else { name.to_owned() }
}

pub fn dropped_name(path: &str) -> String {
    format!("{DROPPED}{}", file_name(path))
}

/// As a message shows it, and as a disk would have it.
pub fn plain_name(path: &str) -> &str {
    path.strip_prefix(DROPPED).unwrap_or(path)
}

/// In lower case, without the dot.
pub fn extension(path: &str) -> String {
    file_name(path).rsplit_once('.').map_or_else(String::new, |(_, extension)| extension.to_lowercase())
}

/// Sound files of kinds that we do not read, and what each needs.
const UNREAD: [(&[&str], &str); 7] = [
    (
        &["onnx"],
        "an ONNX model, whose BN layers are usually folded away; open the PyTorch checkpoint that it was exported from",
    ),
    (
        &["keras"],
        "a Keras model; save each BN layer's `moving_mean`, `moving_variance`, `gamma` and `beta` with `safetensors.numpy.save_file`, as `NAME.running_mean`, `NAME.running_var`, `NAME.weight` and `NAME.bias`",
    ),
    (
        &["pb", "tflite", "gguf", "mlmodel", "engine"],
        "a model packed for inference; open a PyTorch or safetensors checkpoint of it",
    ),
    (
        &["h5", "hdf5"],
        "an HDF5 file; save its images and labels with `numpy.savez` as `x` and `y`, or a model's BN layers as safetensors",
    ),
    (
        &["mat"],
        "a MATLAB file; load it with `scipy.io.loadmat`, and save its images and labels with `numpy.savez` as `x` and `y`",
    ),
    (&["xlsx", "xlsm", "xls", "ods", "numbers"], "a spreadsheet; save the sheet as CSV UTF-8, and open that"),
    (&["rar", "7z", "bz2", "xz", "zst"], "an archive of a kind that is not read; unpack it, and open the folder"),
];

pub fn check_readable(path: &str) -> Result<()> {
    let extension = extension(path);
    match UNREAD.iter().find(|(extensions, _)| extensions.contains(&extension.as_str())) {
        Some((_, need)) => bail!("this is {need}"),
        None => Ok(()),
    }
}
