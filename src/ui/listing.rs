//! What a frame holds, for tests that operate the app from outside. A canvas or a window tells them nothing by itself.

use std::collections::HashMap;

use egui::{Context, FullOutput, Order, accesskit::Toggled};
use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Widget {
    label: String,
    role: String,
    /// What a list's button or a field shows.
    value: Option<String>,
    /// Present for what can be on or off.
    on: Option<bool>,
    disabled: bool,
    clickable: bool,
    /// Whether a click at its centre would reach it, and not a menu above it or the edge of a scrolled area.
    exposed: bool,
    in_menu: bool,
    x: f32,
    y: f32,
    width: f32,
    height: f32,
}

/// Absent unless the context has AccessKit enabled.
pub fn list_widgets(context: &Context, output: &FullOutput) -> Option<Vec<Widget>> {
    let tree = output.platform_output.accesskit_update.as_ref()?;
    let places: HashMap<_, _> = context.viewport(|viewport| {
        viewport
            .prev_pass
            .widgets
            .layers()
            .flat_map(|(_, widgets)| widgets)
            .map(|widget| (widget.id.accesskit_id(), *widget))
            .collect()
    });
    let described = tree.nodes.iter().filter_map(|(id, node)| {
        let place = places.get(id).filter(|place| place.layer_id.order != Order::Tooltip)?;
        let centre = place.rect.center();
        let rect = place.rect * context.zoom_factor();
        let label = node.label().or(node.value()).or(place.sense.senses_click().then_some(""))?;
        Some(Widget {
            label: label.to_owned(),
            role: format!("{:?}", node.role()),
            value: node.value().map(str::to_owned),
            on: node.toggled().map(|toggled| toggled == Toggled::True).or(node.is_selected()),
            disabled: node.is_disabled(),
            clickable: place.sense.senses_click(),
            exposed: place.interact_rect.contains(centre)
                && context.layer_id_at(centre).is_none_or(|top| top == place.layer_id),
            in_menu: place.layer_id.order == Order::Foreground,
            x: rect.left(),
            y: rect.top(),
            width: rect.width(),
            height: rect.height(),
        })
    });
    Some(described.collect())
}
