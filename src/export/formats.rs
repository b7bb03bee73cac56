//! The formats of pictures. Each is made from the SVG.

use crate::experiment::{Value, choice};

choice!(Format { Svg = "svg", Png = "png", Pdf = "pdf" });

/// A PNG has this many pixels for each of the picture's, so that it stays sharp on a projector.
pub const PNG_SCALE: f32 = 2.0;

#[cfg(not(target_arch = "wasm32"))]
impl Format {
    pub fn convert(self, svg: &str) -> anyhow::Result<Vec<u8>> {
        use std::sync::{Arc, LazyLock};

        use anyhow::{Context, anyhow};
        use resvg::{tiny_skia, usvg};

        /// The app's own, and the system's for the scripts that those lack.
        static FONTS: LazyLock<Arc<usvg::fontdb::Database>> = LazyLock::new(|| {
            let mut fonts = usvg::fontdb::Database::new();
            for (bytes, weight) in super::FONTS.into_iter().zip([400, 600]) {
                // The files name each weight as a family of its own.
                let id = fonts.load_font_source(usvg::fontdb::Source::Binary(Arc::new(bytes)))[0];
                let mut face = fonts.face(id).expect("it was just loaded").clone();
                face.families[0].0 = "Inter".to_owned();
                face.weight = usvg::fontdb::Weight(weight);
                fonts.remove_face(id);
                fonts.push_face_info(face);
            }
            fonts.load_system_fonts();
            Arc::new(fonts)
        });
        let tree = || usvg::Tree::from_str(svg, &usvg::Options { fontdb: FONTS.clone(), ..usvg::Options::default() });
        match self {
            Self::Svg => Ok(svg.into()),
            Self::Pdf => {
                svg2pdf::to_pdf(&tree()?, svg2pdf::ConversionOptions::default(), svg2pdf::PageOptions { dpi: 96.0 })
                    .map_err(|error| anyhow!("{error}"))
            }
            Self::Png => {
                let tree = tree()?;
                let size = tree.size().to_int_size().scale_by(PNG_SCALE).context("the picture has no size")?;
                let mut pixels =
                    tiny_skia::Pixmap::new(size.width(), size.height()).context("the picture is too large")?;
                resvg::render(&tree, tiny_skia::Transform::from_scale(PNG_SCALE, PNG_SCALE), &mut pixels.as_mut());
                Ok(pixels.encode_png()?)
            }
        }
    }
}
