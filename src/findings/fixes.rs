//! The edits that put a normalizer in some layers.

use itertools::Itertools;

use crate::{
    experiment::{Action, Settings, Value, Xbn, edit},
    net::{Architecture, Layer},
    norm::{Kind, Norm},
};

pub fn everywhere(norm: Norm) -> Action {
    Action::Set(vec![edit("norm", norm), edit("xbn", "none"), edit("shortcut_norm", "")])
}

/// Gives each layer the normalizer that `choose` returns for it, and leaves the others as they are.
pub(super) fn replacing(
    net: &Architecture,
    settings: &Settings,
    choose: impl Fn(u16, &Layer) -> Option<Norm>,
) -> Action {
    let mut norms =
        (1..).zip(net.main_path()).map(|(number, layer)| choose(number, layer).unwrap_or(layer.norm)).collect_vec();
    let period = (1..norms.len()).find(|period| norms.iter().zip(&norms[*period..]).all(|(a, b)| a == b));
    norms.truncate(period.filter(|period| 2 * period <= norms.len()).unwrap_or(norms.len()));
    let mut edits = vec![edit("norm", norms.show())];
    if settings.xbn != Xbn::None {
        // The preset gives way to the list, and its shortcuts must not start following their blocks.
        edits.push(edit("xbn", "none"));
        edits.extend(
            net.layers.iter().find(|layer| !layer.is_main()).map(|shortcut| edit("shortcut_norm", shortcut.norm)),
        );
    }
    Action::Set(edits)
}

pub fn with_layer(net: &Architecture, settings: &Settings, number: u16, norm: Norm) -> Action {
    replacing(net, settings, |layer, _| (layer == number).then_some(norm))
}

/// A grouped normalizer with as many groups, up to the default, as suit the layer.
pub(super) fn grouped(kind: Kind, layer: &Layer, weight_standardization: bool) -> Norm {
    let channels = layer.conv.output.channels;
    let count =
        (1..=Norm::from(kind).count).rfind(|count| channels.is_multiple_of(*count) && channels > *count).unwrap_or(1);
    Norm { kind, count, weight_standardization: weight_standardization && layer.conv.fan_in() > 1 }
}
