//! Fonts and widget styles, in light and dark.

use std::sync::Arc;

use egui::{
    Color32, CornerRadius, FontData, FontDefinitions, FontFamily, FontId, Margin, RichText, Stroke, TextStyle, Theme,
    Ui, vec2,
};

use crate::{export::FONTS, plots::Palette};

pub const SMALL: f32 = 11.5;

pub fn palette(ui: &Ui) -> Palette {
    if ui.visuals().dark_mode { Palette::DARK } else { Palette::LIGHT }
}

pub fn strong_font(size: f32) -> FontId {
    FontId::new(size, FontFamily::Name("strong".into()))
}

pub fn strong(text: impl Into<String>, size: f32) -> RichText {
    RichText::new(text).font(strong_font(size))
}

pub fn muted(ui: &Ui, text: impl Into<String>) -> RichText {
    RichText::new(text).size(SMALL).color(palette(ui).muted)
}

pub fn card_frame(palette: Palette) -> egui::Frame {
    egui::Frame::new().fill(palette.card).stroke(Stroke::new(1.0, palette.line)).corner_radius(8).inner_margin(Margin {
        left: 10,
        right: 10,
        top: 7,
        bottom: 4,
    })
}

pub fn install(context: &egui::Context) {
    let mut fonts = FontDefinitions::empty();
    let regular = (FONTS[0], vec![FontFamily::Proportional, FontFamily::Monospace]);
    let semibold = (FONTS[1], vec![strong_font(0.0).family]);
    for (name, (bytes, families)) in [("regular", regular), ("semibold", semibold)] {
        fonts.font_data.insert(name.to_owned(), Arc::new(FontData::from_static(bytes)));
        fonts.families.extend(families.into_iter().map(|family| (family, vec![name.to_owned()])));
    }
    context.set_fonts(fonts);
    for (theme, palette) in [(Theme::Light, Palette::LIGHT), (Theme::Dark, Palette::DARK)] {
        context.style_mut_of(theme, |style| restyle(style, palette));
    }
}

fn restyle(style: &mut egui::Style, palette: Palette) {
    for (text_style, size) in
        [(TextStyle::Small, SMALL), (TextStyle::Body, 13.0), (TextStyle::Button, 13.0), (TextStyle::Monospace, 12.0)]
    {
        style.text_styles.insert(text_style, FontId::proportional(size));
    }
    style.interaction.selectable_labels = false;
    style.spacing.item_spacing = vec2(6.0, 4.0);
    style.spacing.button_padding = vec2(8.0, 3.0);
    style.spacing.interact_size.y = 22.0;
    let visuals = &mut style.visuals;
    visuals.panel_fill = palette.page;
    visuals.window_fill = palette.card;
    visuals.extreme_bg_color = palette.page;
    visuals.window_stroke = Stroke::new(1.0, palette.line);
    visuals.weak_text_color = Some(palette.muted);
    visuals.hyperlink_color = palette.accent;
    visuals.error_fg_color = palette.bad;
    visuals.selection.bg_fill = palette.card.lerp_to_gamma(palette.accent, 0.17);
    visuals.selection.stroke = Stroke::new(1.0, palette.accent);
    visuals.interact_cursor = Some(egui::CursorIcon::PointingHand);
    let tint = |amount| palette.card.lerp_to_gamma(palette.text, amount);
    let widgets = &mut visuals.widgets;
    for (state, fill, edge) in [
        (&mut widgets.noninteractive, palette.card, palette.line),
        (&mut widgets.inactive, tint(0.065), Color32::TRANSPARENT),
        (&mut widgets.hovered, tint(0.13), Color32::TRANSPARENT),
        (&mut widgets.active, tint(0.19), palette.accent),
        (&mut widgets.open, tint(0.13), Color32::TRANSPARENT),
    ] {
        state.bg_fill = fill;
        state.weak_bg_fill = fill;
        state.bg_stroke = Stroke::new(1.0, edge);
        state.fg_stroke = Stroke::new(1.2, palette.text);
        state.corner_radius = CornerRadius::same(5);
        state.expansion = 0.0;
    }
    widgets.inactive.bg_fill = tint(0.12);
}
