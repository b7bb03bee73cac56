//! Builds a normalizer by choosing its pools on a grid.

use egui::{Align2, Button, FontId, Rect, Ui, vec2};
use itertools::Itertools;

use super::{pool_icon, theme};
use crate::norm::{Branch, Composition, Norm};

/// The pools chosen so far, for the mean and for the variance.
pub type Draft = [Vec<Branch>; 2];

/// Where the choosing starts from.
pub fn draft_of(norm: Norm, offered: &[Branch]) -> Draft {
    let alone = offered.iter().copied().find(|branch| branch.norm() == Norm { weight_standardization: false, ..norm });
    [0, 1].map(|moment| norm.as_composition().map_or(vec![alone.unwrap_or(Branch::Batch)], |pools| pools.side(moment)))
}

/// From the smallest pool to the largest. `groups` are the counts that fit, in rising order.
pub fn offered(groups: &[usize], channels: usize) -> Vec<Branch> {
    let inner = groups.iter().filter(|count| (2..channels).contains(count)).map(|count| Branch::Groups(*count as u16));
    itertools::chain!([Branch::Instance], inner.rev(), [Branch::Layer, Branch::Batch]).collect()
}

fn norm_of([mean, variance]: &Draft) -> anyhow::Result<Norm> {
    match mean[..] {
        [only] if mean == variance => Ok(only.norm()),
        _ => Composition::new(mean, variance).map(Norm::from),
    }
}

/// Returns the normalizer once the user takes it.
pub fn show(ui: &mut Ui, draft: &mut Draft, offered: &[Branch], channels: usize) -> Option<Norm> {
    ui.spacing_mut().item_spacing = vec2(4.0, 4.0);
    ui.label(theme::muted(ui, "In each grid, rows are pictures and columns are channels."));
    ui.label(theme::muted(ui, "Choose several pools, and the layer learns their mix."));
    for (side, moment) in draft.iter_mut().zip(["mean", "variance"]) {
        ui.label(theme::strong(format!("The {moment} comes from"), 12.5));
        ui.horizontal_wrapped(|ui| {
            for branch in offered {
                let is_chosen = side.contains(branch);
                if pool_button(ui, *branch, moment, is_chosen, channels) {
                    *side = offered.iter().copied().filter(|own| side.contains(own) != (own == branch)).collect_vec();
                }
            }
        });
    }
    ui.separator();
    let norm = norm_of(draft)
        .inspect_err(|error| _ = ui.label(crate::client::plain_words(&format!("Not yet: {error}."))))
        .ok()?;
    if draft[0].is_empty() {
        ui.label(theme::muted(ui, "With no mean, it does not centre."));
    }
    let palette = theme::palette(ui);
    let button =
        Button::new(theme::strong(format!("Use {}", norm.label()), 13.0).color(palette.card)).fill(palette.accent);
    ui.add(button.min_size(vec2(0.0, 28.0))).clicked().then_some(norm)
}

fn pool_button(ui: &mut Ui, branch: Branch, moment: &str, is_chosen: bool, channels: usize) -> bool {
    let palette = theme::palette(ui);
    let label = branch.norm().label();
    let button = Button::selectable(is_chosen, "").frame_when_inactive(true).min_size(vec2(56.0, 50.0));
    let response = ui.add(button).accessible_name(format!("{label} for the {moment}"));
    let icon = Rect::from_min_size(response.rect.min + vec2(5.0, 6.0), vec2(47.0, 24.0));
    if let Ok(description) = branch.norm().describe(channels) {
        let color = palette.branch(branch).gamma_multiply(if is_chosen { 1.0 } else { 0.55 });
        pool_icon::paint(ui.painter(), icon, &description, [usize::MAX, channels], color, palette);
    }
    let font = if is_chosen { theme::strong_font(11.5) } else { FontId::proportional(11.5) };
    ui.painter().text(icon.center_bottom() + vec2(0.0, 3.0), Align2::CENTER_TOP, label, font, palette.text);
    response.clicked()
}
