//! The control that chooses a normalizer.

use egui::{Align2, Button, Color32, FontId, RichText, Ui, vec2};
use itertools::Itertools;

use super::{composer, pool_icon, theme, widgets::dropdown};
use crate::{
    experiment::Settings,
    norm::{CATALOG, Count, Entry, Kind, Norm},
    record::Site,
};

const LIST_WIDTH: f32 = 372.0;

/// The counts that fit the layers which a picker is for.
pub struct Room {
    groups: Vec<usize>,
    slices: Vec<usize>,
    channels: usize,
}

impl Room {
    pub fn of(sites: &[Site], settings: &Settings) -> Self {
        let divisors = |number: usize| (1..=number).filter(move |count| number.is_multiple_of(*count));
        let fits_all = |count: &usize| sites.iter().all(|site| site.channels.is_multiple_of(*count));
        Self {
            groups: divisors(sites[0].channels).filter(fits_all).collect(),
            channels: sites[0].channels,
            slices: divisors(settings.batch).collect(),
        }
    }

    fn counts(&self, kind: Kind) -> &[usize] {
        if kind.entry().count == Count::Samples { &self.slices } else { &self.groups }
    }

    /// `base` as another kind, with the count nearest to its own that fits.
    fn turned(&self, base: Norm, kind: Kind) -> Norm {
        let wanted = if kind.entry().count == base.kind.entry().count { base.count } else { Norm::from(kind).count };
        let nearest = self.counts(kind).iter().copied().min_by_key(|count| count.abs_diff(wanted));
        Norm {
            kind,
            count: nearest.filter(|_| kind.entry().count != Count::Nothing).unwrap_or(wanted),
            weight_standardization: base.weight_standardization,
            ..kind.into()
        }
    }
}

/// `current` is absent where layers differ. `ink` is for a button that is filled with the normalizer's colour.
pub fn show(
    ui: &mut Ui,
    name: &str,
    current: Option<Norm>,
    room: impl Fn() -> Room,
    width: f32,
    ink: Option<Color32>,
) -> Option<Norm> {
    let palette = theme::palette(ui);
    let text = current.map_or(RichText::new("mixed"), |norm| {
        theme::strong(norm.label(), 12.5).color(ink.unwrap_or(palette.norm(norm.kind)))
    });
    let base = current.unwrap_or(Kind::Batch.into());
    let mut chosen = None;
    // The draft lasts as long as the list stays open.
    let draft_id = ui.scope_id().with((name, "draft"));
    let mut draft: Option<composer::Draft> = ui.data_mut(|data| data.remove_temp(draft_id));
    dropdown(ui, name, text, width, &mut |ui| {
        let room = room();
        ui.set_width(LIST_WIDTH.min(ui.ctx().content_rect().width() - 24.0));
        ui.spacing_mut().item_spacing.y = 1.0;
        let offered = composer::offered(&room.groups, room.channels);
        if ui.button(if draft.is_some() { "Back to the list" } else { "Build your own…" }).clicked() {
            draft = draft.is_none().then(|| composer::draft_of(base, &offered));
        }
        if let Some(draft) = &mut draft {
            chosen = composer::show(ui, draft, &offered, room.channels)
                .map(|norm| Norm { weight_standardization: base.weight_standardization, ..norm });
            return if chosen.is_some() {
                ui.close()
            } else {
                _ = ui.data_mut(|data| data.insert_temp(draft_id, draft.clone()))
            };
        }
        // The row of counts follows GN until another normalizer that takes a count is chosen.
        let counted = if base.kind.entry().count == Count::Nothing { Kind::Group } else { base.kind };
        for entry in CATALOG {
            if choice(ui, entry, current.is_some_and(|norm| norm.kind == entry.kind)) {
                chosen = Some(room.turned(base, entry.kind));
                ui.close();
            }
            if entry.kind == counted {
                chosen = chosen.or(counts(ui, room.counts(counted), room.turned(base, counted), current));
            }
        }
        let Some(norm) = current else { return };
        ui.separator();
        let mut weight_standardization = norm.weight_standardization;
        if ui.checkbox(&mut weight_standardization, "Weight Standardization").changed() {
            chosen = Some(Norm { weight_standardization, ..norm });
        }
    });
    chosen
}

fn choice(ui: &mut Ui, entry: &Entry, is_current: bool) -> bool {
    let palette = theme::palette(ui);
    let response = ui
        .add(Button::selectable(is_current, "").min_size(vec2(ui.available_width(), 32.0)))
        .accessible_name(entry.label);
    let rect = response.rect.shrink2(vec2(6.0, 2.0));
    let painter = ui.painter();
    let example = Norm { count: if entry.count == Count::Samples { 2 } else { 4 }, ..entry.kind.into() };
    let description = example.describe(pool_icon::COLUMNS).expect("four groups fit the icon");
    pool_icon::paint(
        painter,
        rect.with_max_x(rect.left() + 48.0).shrink2(vec2(0.0, 3.0)),
        &description,
        [usize::MAX, pool_icon::COLUMNS],
        palette.norm(entry.kind),
        palette,
    );
    let corner = rect.left_top() + vec2(56.0, 0.0);
    let label = painter.text(corner, Align2::LEFT_TOP, entry.label, theme::strong_font(12.5), palette.norm(entry.kind));
    painter.text(
        label.right_bottom() + vec2(7.0, 0.0),
        Align2::LEFT_BOTTOM,
        entry.summary,
        FontId::proportional(11.5),
        palette.text,
    );
    painter.text(
        corner + vec2(0.0, 15.0),
        Align2::LEFT_TOP,
        entry.kind.usage(),
        FontId::proportional(11.0),
        palette.muted,
    );
    response.clicked()
}

fn counts(ui: &mut Ui, counts: &[usize], like: Norm, current: Option<Norm>) -> Option<Norm> {
    let what = if like.kind.entry().count == Count::Groups { "groups" } else { "images a slice" };
    let row = ui.horizontal_wrapped(|ui| {
        ui.add_space(62.0);
        ui.spacing_mut().button_padding = vec2(6.0, 1.0);
        ui.spacing_mut().item_spacing.x = 2.0;
        ui.label(theme::muted(ui, what));
        let options = counts.iter().map(|count| Norm { count: *count, ..like });
        let is_clicked = |norm: &Norm| {
            ui.selectable_label(current == Some(*norm), norm.count.to_string())
                .accessible_name(format!("{} {what}", norm.count))
                .clicked()
        };
        options.filter(is_clicked).collect_vec().pop()
    });
    row.inner
}
