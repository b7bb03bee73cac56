//! Results on their way out.

mod card;
mod constructor;
mod formats;
mod markup;
mod metrics;
mod numbers;
mod pytorch;
mod summary;
mod svg;

pub use card::{CARD_SIZE, card_svg};
pub use constructor::Constructor;
pub use formats::{Format, PNG_SCALE};
pub use markup::escape;
pub use metrics::metrics_csv;
pub use numbers::{card_csv, table_csv};
pub use pytorch::model_py;
pub use summary::{runs_csv, summary_csv, summary_latex, summary_markdown};
pub use svg::{document, paint};

/// The regular face and the semibold one, for the screen and for pictures alike.
pub static FONTS: [&[u8]; 2] =
    [include_bytes!("../../assets/Inter-Regular.otf"), include_bytes!("../../assets/Inter-SemiBold.otf")];
