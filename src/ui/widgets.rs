//! Small controls that several views share.

use egui::{
    Button, Color32, ColorImage, Popup, PopupCloseBehavior, Rect, Response, RichText, Sense, Shape, Stroke, TextEdit,
    TextureHandle, TextureOptions, Ui, pos2, vec2,
};

use super::theme;
use crate::plots::{Dash, Pen, Swatch};

/// A button that shows a value and opens a list. `name` is what a screen reader or a test calls it.
pub fn dropdown(ui: &mut Ui, name: &str, text: RichText, width: f32, list: &mut dyn FnMut(&mut Ui)) -> Response {
    let is_filled =
        ui.visuals().widgets.inactive.weak_bg_fill != ui.ctx().global_style().visuals.widgets.inactive.weak_bg_fill;
    let arrow =
        RichText::new("▼").size(7.0).color(if is_filled { theme::palette(ui).card } else { theme::palette(ui).muted });
    let value = text.text().to_owned();
    let button = ui.allocate_ui(vec2(width, 22.0), |ui| {
        ui.add(Button::new(text).right_text(arrow).truncate().min_size(vec2(width, 22.0)))
    });
    let response = button.inner.accessible_name(name);
    ui.ctx().accesskit_node_builder(response.id, |node| node.set_value(value));
    Popup::menu(&response).close_behavior(PopupCloseBehavior::CloseOnClickOutside).show(|ui| {
        let screen = ui.ctx().content_rect();
        let room = (screen.bottom() - response.rect.bottom()).max(response.rect.top() - screen.top()) - 24.0;
        egui::ScrollArea::vertical().max_height(room).min_scrolled_height(room).show(ui, list);
    });
    response
}

/// A field for a value that no list offers. Returns the text when Enter is pressed.
pub fn typed_value(ui: &mut Ui, name: &str, current: &str) -> Option<String> {
    let id = ui.scope_id().with(name);
    let mut text = ui.data(|data| data.get_temp(id)).unwrap_or_else(|| current.to_owned());
    let field = ui
        .add(TextEdit::singleline(&mut text).hint_text("type, then Enter").desired_width(190.0))
        .accessible_name(format!("Type {name}"));
    // Asked out here, because `has_focus` takes the lock that `data_mut` holds.
    let is_typing = field.has_focus();
    ui.data_mut(|data| if is_typing { _ = data.insert_temp(id, text.clone()) } else { data.remove::<String>(id) });
    (field.lost_focus() && ui.input(|input| input.key_pressed(egui::Key::Enter))).then_some(text)
}

#[derive(Clone, Copy)]
pub enum Icon {
    Reset,
    Play,
    Pause,
    Step,
    Save,
}

pub fn icon_button(ui: &mut Ui, icon: Icon, name: &str, hint: &str) -> Response {
    let palette = theme::palette(ui);
    let is_main = matches!(icon, Icon::Play | Icon::Pause);
    let button = match icon {
        Icon::Save => Button::new("").min_size(vec2(22.0, 19.0)).frame_when_inactive(false),
        _ => Button::new("").min_size(vec2(if is_main { 42.0 } else { 30.0 }, 28.0)),
    };
    let response = ui
        .add(if is_main { button.fill(palette.accent).corner_radius(14) } else { button })
        .accessible_name(name)
        .on_hover_text(hint);
    let centre = response.rect.center();
    let color = if is_main { palette.card } else { palette.text };
    let triangle = |base: f32, tip: f32| {
        let mut corners = vec![centre + vec2(base, -6.0), centre + vec2(tip, 0.0), centre + vec2(base, 6.0)];
        // egui fills clockwise polygons only.
        if tip < base {
            corners.reverse();
        }
        Shape::convex_polygon(corners, color, Stroke::NONE)
    };
    let bar = |x: f32, width: f32| {
        Shape::rect_filled(Rect::from_center_size(centre + vec2(x, 0.0), vec2(width, 12.0)), 0.5, color)
    };
    ui.painter().extend(match icon {
        Icon::Reset => vec![bar(-5.0, 2.0), triangle(6.0, -4.0)],
        Icon::Play => vec![triangle(-4.0, 7.0)],
        Icon::Pause => vec![bar(-3.0, 3.5), bar(3.0, 3.5)],
        Icon::Save => {
            let strokes: [&[[f32; 2]]; 3] =
                [&[[0.0, -5.5], [0.0, 2.0]], &[[-3.0, -1.0], [0.0, 2.0], [3.0, -1.0]], &[[-4.5, 5.0], [4.5, 5.0]]];
            let line = |points: &[[f32; 2]]| points.iter().map(|[x, y]| centre + vec2(*x, *y)).collect();
            strokes.map(|points| Shape::line(line(points), Stroke::new(1.2, palette.muted))).into()
        }
        Icon::Step => vec![triangle(-6.0, 4.0), bar(5.0, 2.0)],
    });
    response
}

/// A small arrowhead that points right, or left for a negative size.
pub fn chevron(painter: &egui::Painter, centre: egui::Pos2, size: f32, color: Color32) {
    painter.line(
        [vec2(-0.5, -1.0), vec2(0.5, 0.0), vec2(-0.5, 1.0)].map(|corner| centre + size * corner).into(),
        Stroke::new(1.4, color),
    );
}

pub fn line_style(dash: Dash) -> egui_plot::LineStyle {
    match dash {
        Dash::Solid => egui_plot::LineStyle::Solid,
        Dash::Dashed => egui_plot::LineStyle::Dashed { length: 5.0 },
        Dash::Dotted => egui_plot::LineStyle::Dotted { spacing: 5.0 },
    }
}

/// A dotted line's width is taken for its dots' radius.
pub fn stroke(pen: &Pen) -> Stroke {
    Stroke::new(if pen.dash == Dash::Dotted { 0.8 * pen.width } else { pen.width }, pen.color)
}

/// A plot's marker as a character.
pub fn marker(shape: usize) -> &'static str {
    ["●", "■", "◆", "▲", "▼"][shape % 5]
}

/// A legend's entry, which wraps as a whole.
pub fn legend_entry(ui: &mut Ui, swatch: &Swatch, label: &str) {
    let color = theme::palette(ui).muted;
    let text = ui.painter().layout_no_wrap(label.to_owned(), egui::FontId::proportional(11.0), color);
    let width = match swatch {
        Swatch::Line(_) => 17.0,
        Swatch::Fill(_) | Swatch::Run(..) => 9.0,
        Swatch::Ramp(_) => 54.0,
    };
    let (rect, response) = ui.allocate_exact_size(vec2(width + 9.0 + text.size().x, 14.0), Sense::hover());
    response.widget_info(|| egui::WidgetInfo::labeled(egui::Role::Label, true, label));
    let left = rect.left();
    let y = rect.center().y;
    let painter = ui.painter();
    let fill = |from: f32, to: f32, color: Color32| {
        painter.rect_filled(Rect::from_x_y_ranges(left + from..=left + to, y - 4.5..=y + 4.5), 0.0, color)
    };
    match swatch {
        Swatch::Line(pen) => {
            let ends = [pos2(left, y), pos2(left + width, y)];
            painter.extend(match pen.dash {
                Dash::Solid => vec![Shape::line_segment(ends, stroke(pen))],
                Dash::Dashed => Shape::dashed_line(&ends, stroke(pen), 5.0, 3.0),
                Dash::Dotted => Shape::dotted_line(&ends, pen.color, 5.0, stroke(pen).width),
            });
        }
        Swatch::Run(color, shape) => {
            let font = egui::FontId::proportional(10.0);
            painter.text(pos2(left + width / 2.0, y), egui::Align2::CENTER_CENTER, marker(*shape), font, *color);
        }
        Swatch::Fill(color) => _ = fill(0.0, width, *color),
        Swatch::Ramp(colors) => {
            let step = width / colors.len() as f32;
            colors
                .iter()
                .enumerate()
                .for_each(|(index, color)| _ = fill(index as f32 * step, (index + 1) as f32 * step, *color));
        }
    }
    painter.galley(pos2(left + width + 4.0, y - text.size().y / 2.0), text, color);
}

/// Keeps one texture under a name, so that drawing it anew allocates nothing on the GPU.
pub fn texture(ui: &Ui, name: &str, image: ColorImage) -> TextureHandle {
    let id = egui::Id::unique(name);
    let kept: Option<TextureHandle> = ui.data(|data| data.get_temp(id));
    let handle = match kept {
        Some(mut handle) => {
            handle.set(image, TextureOptions::NEAREST);
            handle
        }
        None => ui.ctx().load_texture(name, image, TextureOptions::NEAREST),
    };
    ui.data_mut(|data| data.insert_temp(id, handle.clone()));
    handle
}

/// egui's containers are generic, and each use with a closure of its own adds some 30 KB to the download.
pub fn menu(ui: &mut Ui, title: impl Into<RichText>, add: &mut dyn FnMut(&mut Ui)) {
    ui.menu_button(title.into(), add);
}

/// As much of a layer's name as fits in small text. Its end says the most.
pub fn name_within(name: &str, width: f32) -> String {
    let extra = name.chars().count().saturating_sub((width / 5.6) as usize);
    if extra > 0 { format!("…{}", name.chars().skip(extra + 1).collect::<String>()) } else { name.to_owned() }
}
