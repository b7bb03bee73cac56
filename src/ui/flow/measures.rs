//! The four measures, each drawn as the thing itself in one layer's cell.

use egui::{Align2, Color32, FontId, Mesh, Rect, RichText, Shape, Stroke, Ui, pos2, vec2};

use itertools::Itertools;

use super::Subject;
use crate::{
    norm::{Branch, Kind},
    record::{Channel, Metric, Probe, is_dead},
    ui::{pool_icon, theme},
};

/// A cell narrower than this has room for one bar, and for no number.
const STRIP: f32 = 36.0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Measure {
    DeadChannels,
    Drift,
    Estimates,
    Pools,
}

impl Measure {
    pub const ALL: [Self; 4] = [Self::DeadChannels, Self::Drift, Self::Estimates, Self::Pools];

    pub fn metric(self) -> Metric {
        [Metric::Proximity, Metric::StatDiff, Metric::EsmRelative, Metric::SnMeanBn][self as usize]
    }

    pub fn short_title(self) -> [&'static str; 2] {
        [["dead", "channels"], ["channels", "drift apart"], ["estimates", "go wrong"], ["averages", "over"]]
            [self as usize]
    }

    pub fn heading(self, ui: &mut Ui, height: f32) {
        let [title, term, reading] = [
            [
                "Dead channels",
                "singularity proximity",
                "Blue channels fire often. Red ones hardly do, and stop learning.",
            ],
            ["Channels drift apart", "StatDiff", "Each bar is a channel after normalizing. BN lines them up."],
            [
                "Estimates go wrong",
                "estimation shift (ESM)",
                "BN tests with stored statistics. Errors pass on to later layers.",
            ],
            [
                "What it averages over",
                "its pool, or SN's switch",
                "Rows: pictures. Columns: channels. Switchable Normalization (SN) learns a mix.",
            ],
        ][self as usize];
        ui.spacing_mut().item_spacing.y = if height > 100.0 { 3.0 } else { 0.0 };
        ui.spacing_mut().interact_size.y = 12.0;
        ui.label(theme::strong(title, 14.0));
        ui.label(RichText::new(term).size(11.5).color(theme::palette(ui).accent));
        ui.label(theme::muted(ui, reading).size(11.0));
    }

    fn value(self, probe: Option<&Probe>, index: usize) -> Option<f32> {
        probe
            .and_then(|probe| probe.value(Some(index as u16 + 1), probe.form_of(self.metric())))
            .filter(|value| value.is_finite())
    }

    /// The value of a full bar, the same along the row.
    pub fn scale(self, subject: Subject<'_>) -> f32 {
        let values = (0..subject.run.sites.len())
            .flat_map(|index| [subject.run.probe, subject.copy].map(|probe| self.value(probe, index)));
        values.flatten().fold(if self == Self::Estimates { 0.8 } else { 0.5 }, f32::max)
    }

    pub fn paint(self, ui: &Ui, subject: Subject<'_>, index: usize, cell: Rect, scale: f32) {
        let palette = subject.palette;
        let site = &subject.run.sites[index];
        let color = palette.norm(site.norm.kind);
        let [value, copy] = [subject.run.probe, subject.copy].map(|probe| self.value(probe, index));
        if cell.width() < STRIP {
            let area = cell.shrink2(vec2((0.12 * cell.width()).min(3.0), 8.0)).with_max_y(cell.bottom() - 20.0);
            return match self {
                Self::Pools => _ = ui.painter().rect_filled(area.shrink2(vec2(0.0, 0.3 * area.height())), 1.0, color),
                _ => bar(
                    ui,
                    area,
                    [value, copy].map(|value| Some(value? / scale)),
                    if self == Self::DeadChannels { palette.bad } else { color },
                    palette.muted,
                ),
            };
        }
        let is_small = cell.height() < 64.0;
        let caption_height = if is_small { 13.0 } else { 19.0 };
        let width = (cell.width() - if is_small { 8.0 } else { 16.0 }).min(110.0);
        let area = Rect::from_x_y_ranges(
            cell.center().x - width / 2.0..=cell.center().x + width / 2.0,
            cell.top() + if is_small { 4.0 } else { 8.0 }..=cell.bottom() - caption_height - 1.0,
        );
        let channels = subject.run.probe.and_then(|probe| probe.channels.get(index)).map_or(&[][..], Vec::as_slice);
        let mut caption = value.map_or_else(String::new, written);
        match self {
            Self::DeadChannels => firing(ui, area, channels, subject),
            Self::Drift => {
                spreads(ui, area, channels, color, subject);
                if site.description().group_size == 1 {
                    caption = if is_small { "no groups" } else { "none share" }.to_owned();
                }
            }
            Self::Estimates => {
                bar(
                    ui,
                    area.shrink2(vec2(0.18 * width, 0.0)),
                    [value, copy].map(|value| Some(value? / scale)),
                    color,
                    palette.muted,
                );
                if !site.uses_estimates() {
                    caption = if is_small { "none" } else { "no estimates" }.to_owned();
                }
            }
            Self::Pools if site.norm.has_switch() || site.norm.kind == Kind::Composed => {
                switch(ui, area, subject, index);
                caption = match (site.norm.has_switch(), is_small) {
                    (false, _) => "your own",
                    (_, true) => "a mix",
                    _ => "a learned mix",
                }
                .to_owned();
            }
            Self::Pools => {
                let icon = Rect::from_center_size(area.center(), vec2(width, (0.6 * width).min(area.height())));
                pool_icon::paint(
                    ui.painter(),
                    icon,
                    &site.description(),
                    [subject.run.settings.batch, site.channels],
                    color,
                    palette,
                );
                caption = pool_icon::words(&site.description()).to_owned();
            }
        }
        let font = FontId::proportional(if is_small { 10.0 } else { 11.5 });
        let mut job =
            egui::text::LayoutJob::single_section(caption, egui::TextFormat::simple(font.clone(), palette.text));
        if let Some(copy) = copy.filter(|_| value.is_some() && self != Self::Pools && cell.width() >= 74.0) {
            job.append(&format!("({})", written(copy)), 4.0, egui::TextFormat::simple(font, palette.muted));
        }
        let text = ui.painter().layout_job(job);
        // The open column says it for its narrow neighbours. In a phone's row, the neighbour is a short number.
        if text.size().x > cell.width() + if is_small { 4.0 } else { -4.0 } {
            return;
        }
        ui.painter().galley(
            pos2(cell.center().x - text.size().x / 2.0, cell.bottom() - caption_height + 1.0),
            text,
            palette.text,
        );
    }
}

pub(super) fn written(value: f32) -> String {
    if value < 100.0 { format!("{value:.2}") } else { format!("{value:.0e}") }
}

/// A filled bar for the run, and a dashed outline for its copy. Each is a share of the height.
fn bar(ui: &Ui, area: Rect, [own, copy]: [Option<f32>; 2], color: Color32, outline: Color32) {
    let up_to = |share: f32| area.with_min_y(area.bottom() - (share * area.height()).max(1.0));
    if let Some(own) = own {
        ui.painter().rect_filled(up_to(own), 1.5, color.gamma_multiply(0.85));
    }
    if let Some(copy) = copy.map(up_to) {
        let path = [copy.left_bottom(), copy.left_top(), copy.right_top(), copy.right_bottom()];
        let path = if area.width() < 12.0 { &path[1..3] } else { &path };
        ui.painter().extend(Shape::dashed_line(path, Stroke::new(1.2, outline), 3.0, 2.0));
    }
}

fn firing(ui: &Ui, area: Rect, channels: &[Channel], subject: Subject<'_>) {
    // A power of two, which most widths divide by.
    let rows = (channels.len() as f32 * area.height() / area.width()).sqrt().max(1.0).log2().round().exp2() as usize;
    let across = channels.len().div_ceil(rows).max(1);
    let size = area.size() / vec2(across as f32, rows as f32);
    let gap = if size.min_elem() > 6.0 { 0.75 } else { 0.0 };
    let mut mesh = Mesh::default();
    let mut crosses = Vec::new();
    for (index, channel) in channels.iter().enumerate() {
        let place = Rect::from_min_size(area.min + size * vec2((index % across) as f32, (index / across) as f32), size)
            .shrink(gap);
        mesh.add_colored_rect(place, subject.palette.diverging(channel.exact_firing));
        if is_dead(channel.exact_firing) && gap > 0.0 {
            let cross = Rect::from_center_size(place.center(), vec2(0.5, 0.5) * place.size().min_elem());
            let lines = [[cross.left_top(), cross.right_bottom()], [cross.left_bottom(), cross.right_top()]];
            crosses.extend(lines.map(|ends| Shape::line_segment(ends, Stroke::new(1.0, subject.palette.card))));
        }
    }
    ui.painter().add(mesh);
    ui.painter().extend(crosses);
}

/// Each channel's mean, and one deviation either side of it.
fn spreads(ui: &Ui, area: Rect, channels: &[Channel], color: Color32, subject: Subject<'_>) {
    let moments: Vec<[f32; 2]> = channels
        .iter()
        .filter_map(|channel| channel.normalized)
        .filter(|[mean, deviation]| (mean + deviation).is_finite())
        .collect();
    let reach = moments.iter().map(|[mean, deviation]| mean.abs() + deviation).fold(1.8, f32::max);
    let y = |value: f32| area.center().y - value / reach * area.height() / 2.0;
    let pitch = area.width() / moments.len().max(1) as f32;
    let half = if pitch > 2.0 { 0.3 * pitch } else { 0.42 * pitch };
    let mut mesh = Mesh::default();
    for (index, [mean, deviation]) in moments.into_iter().enumerate() {
        let x = area.left() + (index as f32 + 0.5) * pitch;
        mesh.add_colored_rect(
            Rect::from_x_y_ranges(x - half..=x + half, y(mean + deviation)..=y(mean - deviation)),
            subject.palette.card.lerp_to_gamma(color, 0.42),
        );
        mesh.add_colored_rect(Rect::from_center_size(pos2(x, y(mean)), vec2(2.4 * half, 3.0)), color);
    }
    ui.painter().add(mesh);
}

fn switch(ui: &Ui, area: Rect, subject: Subject<'_>, index: usize) {
    let Some(probe) = subject.run.probe else { return };
    let each = (area.height() / 2.0).min(32.0);
    let font = FontId::proportional(10.0);
    let site = &subject.run.sites[index];
    for (moment, (name, row)) in [("mean", -1.0), ("variance", 0.0)].into_iter().enumerate() {
        let mut slot =
            Rect::from_min_size(pos2(area.left(), area.center().y + row * each), vec2(area.width(), each - 2.0));
        if each > 24.0 {
            ui.painter().text(slot.left_top(), Align2::LEFT_TOP, name, font.clone(), subject.palette.muted);
            slot.min.y += 12.0;
        }
        let learned = site
            .mixture(moment)
            .into_iter()
            .map(|(branch, metric)| (branch, probe.value(Some(index as u16 + 1), metric).unwrap_or(0.0)));
        let alone = site.norm.as_composition().and_then(|pools| pools.side(moment).into_iter().exactly_one().ok());
        for (branch, weight) in learned.chain(alone.map(|branch| (branch, 1.0))) {
            let part = slot.with_max_x(slot.left() + area.width() * weight);
            ui.painter().rect_filled(part, 0.0, subject.palette.branch(branch));
            let brief = if let Branch::Groups(count) = branch { count.to_string() } else { branch.norm().label() };
            let texts = [branch.norm().label(), brief]
                .map(|text| ui.painter().layout_no_wrap(text, font.clone(), subject.palette.card));
            if let Some(text) = texts.into_iter().find(|text| text.size().x + 1.0 < part.width()) {
                ui.painter().galley(part.center() - text.size() / 2.0, text, subject.palette.card);
            }
            slot.min.x = part.right();
        }
    }
}
