//! Colours, in light and dark.

use egui::Color32;

use crate::norm::{Branch, Kind};

#[derive(Clone, Copy)]
pub struct Palette {
    pub dark: bool,
    pub page: Color32,
    pub card: Color32,
    pub line: Color32,
    pub text: Color32,
    pub muted: Color32,
    pub accent: Color32,
    pub good: Color32,
    pub warn: Color32,
    pub bad: Color32,
}

const fn rgb(hex: u32) -> Color32 {
    Color32::from_rgb((hex >> 16) as u8, (hex >> 8) as u8, hex as u8)
}

impl Palette {
    pub const LIGHT: Self = Self {
        dark: false,
        page: rgb(0xf3f4f6),
        card: rgb(0xffffff),
        line: rgb(0xe1e4e9),
        text: rgb(0x1c2330),
        muted: rgb(0x5f6878),
        accent: rgb(0x1f5fbf),
        good: rgb(0x1f8a5b),
        warn: rgb(0xb36b00),
        bad: rgb(0xb2182b),
    };
    pub const DARK: Self = Self {
        dark: true,
        page: rgb(0x12151b),
        card: rgb(0x1c2029),
        line: rgb(0x323846),
        text: rgb(0xe8ebf0),
        muted: rgb(0x9ba4b4),
        accent: rgb(0x79aefc),
        good: rgb(0x52c794),
        warn: rgb(0xf0b04e),
        bad: rgb(0xff7a70),
    };

    /// Both palettes as CSS variables, for the HTML around the canvas.
    pub fn css() -> String {
        let names = ["page", "card", "line", "text", "muted", "accent", "good", "warning"];
        let [light, dark] = [Self::LIGHT, Self::DARK]
            .map(|own| [own.page, own.card, own.line, own.text, own.muted, own.accent, own.good, own.warn]);
        let variable = |(name, light, dark): (_, Color32, Color32)| {
            format!("--{name}: light-dark({}, {});", light.to_hex(), dark.to_hex())
        };
        itertools::izip!(names, light, dark).map(variable).collect()
    }

    fn pick(&self, [light, dark]: [u32; 2]) -> Color32 {
        rgb(if self.dark { dark } else { light })
    }

    pub fn norm(&self, kind: Kind) -> Color32 {
        self.pick(kind.entry().colors)
    }

    /// The more groups a mixture's GN pool has, the nearer it is to IN, in colour too.
    pub fn branch(&self, branch: Branch) -> Color32 {
        let color = self.norm(branch.norm().kind);
        match branch {
            Branch::Groups(count @ ..4) => color.lerp_to_gamma(self.text, 0.6 - 0.15 * f32::from(count)),
            Branch::Groups(count) => {
                color.lerp_to_gamma(self.card, (0.35 * (f32::from(count) / 4.0).log2().sqrt()).min(0.7))
            }
            _ => color,
        }
    }

    /// For runs that no single normalizer stands for.
    pub fn spare(&self, index: usize) -> Color32 {
        let spares = [
            [0x262b35, 0xf2f2f2],
            [0xc2185b, 0xff6fa5],
            [0x0f8b8d, 0x4fd6d8],
            [0xa67c00, 0xe8cf5a],
            [0x7b3fe4, 0xb794ff],
            [0x6b7785, 0x94a3b8],
        ];
        self.pick(spares[index % spares.len()])
    }

    /// From the bad end at 0, through the card's own colour at a half, to blue at 1.
    pub fn diverging(&self, share: f32) -> Color32 {
        let middle = self.pick([0xf1efec, 0x343a47]);
        let end = if share < 0.5 { self.bad } else { self.pick([0x4c87bd, 0x6aa9e0]) };
        middle.lerp_to_gamma(end, (2.0 * share - 1.0).abs().min(1.0).powf(1.2))
    }

    pub fn sequential(&self, share: f32) -> Color32 {
        self.pick([0xf4f7fb, 0x232936]).lerp_to_gamma(self.pick([0x6fa8dc, 0x2f6fb0]), share.clamp(0.0, 1.0))
    }
}
