//! The changes that put a normalizer in some layers.

use itertools::Itertools;

use crate::{
    experiment::{Action, Setting, Settings, Xbn},
    norm::{Kind, Norm},
    record::{RunInfo, Site},
};

pub fn everywhere(norm: Norm) -> Action {
    Action::Set(vec![Setting::Norm(vec![norm]), Setting::Xbn(Xbn::None), Setting::ShortcutNorm(None)])
}

/// Gives each site the normalizer that `choose` returns for it, and leaves the others as they are.
pub(super) fn replacing(
    info: &RunInfo,
    settings: &Settings,
    sites: &[Site],
    choose: impl Fn(u16, &Site) -> Option<Norm>,
) -> Action {
    let mut norms = (1..).zip(sites).map(|(number, site)| choose(number, site).unwrap_or(site.norm)).collect_vec();
    let period = (1..norms.len()).find(|period| norms.iter().zip(&norms[*period..]).all(|(a, b)| a == b));
    norms.truncate(period.filter(|period| 2 * period <= norms.len()).unwrap_or(norms.len()));
    let mut values = vec![Setting::Norm(norms)];
    if settings.xbn != Xbn::None {
        // The preset gives way to the list, and its shortcuts must not start following their blocks.
        values.extend([Setting::Xbn(Xbn::None), Setting::ShortcutNorm(settings.shortcut_norm.or(info.shortcut_norm))]);
    }
    Action::Set(values)
}

pub fn with_layer(info: &RunInfo, number: u16, norm: Norm) -> Action {
    replacing(info, &info.settings, &info.sites, |layer, _| (layer == number).then_some(norm))
}

/// A grouped normalizer with as many groups, up to the default, as suit the site.
pub(super) fn grouped(kind: Kind, site: &Site, weight_standardization: bool) -> Norm {
    let fits = |count: &usize| site.channels.is_multiple_of(*count) && site.channels > *count;
    let count = (1..=Norm::from(kind).count).rfind(fits).unwrap_or(1);
    let has_filters = site.geometry.is_some_and(|geometry| geometry.fan_in > 1);
    Norm { count, weight_standardization: weight_standardization && has_filters, ..kind.into() }
}
