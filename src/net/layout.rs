//! The forms of the small buffers that kernels pass to each other. A row is one pitch of floats.
//!
//! The shaders get these constants from here; see `backend::gpu::shaders`.

use super::Shape;
use crate::norm::Description;

macro_rules! constants {
    ($($(#[$doc:meta])* $name:ident = $value:expr;)*) => {
        $($(#[$doc])* pub const $name: usize = $value;)*
        pub const CONSTANTS: &[(&str, usize)] = &[$((stringify!($name), $name)),*];
    };
}

constants! {
    /// Per sample: each channel's mean m, then its biased variance v.
    MOMENT_ROWS = 2;
    /// Per sample: m, A and M, where the normalizer's output is A (x - m) + M.
    COEFFICIENT_ROWS = 3;
    /// Per sample: the sums of dy, then of dy (x - m).
    SUM_ROWS = 2;
    /// Per sample: m, A, p and q, where dx = A dy + p (x - m) + q.
    SLOPE_ROWS = 4;

    /// A normalizer's parameters are a scale row and a shift row for each of two transforms, then the logits.
    AFFINE_ROWS = 4;
    /// The logits of the means come first; those of the variances start here, on a vector of their own.
    VARIANCE_LOGITS = 16;
    LOGIT_FLOATS = 32;

    /// Work is a stack of (sample, channel) tables. Forward: the running A and M. Backward: their gradients.
    GAIN = 0;
    OFFSET = 1;
    /// Backward only: the gradients of v, of the deviation d and of the mixed variance.
    VARIANCE_GRAD = 2;
    DEVIATION_GRAD = 3;
    SPREAD_GRAD = 4;
    /// Backward only: two tables of terms on their way into a sum.
    SPARE = 5;
    FIRST_TRANSFORM = 7;
    /// Each transform then keeps its input's A, its reciprocal deviation r and its mixed deviation d,
    TRANSFORM_GAIN = 0;
    TRANSFORM_RECIPROCAL = 1;
    TRANSFORM_DEVIATION = 2;
    /// and for each pool the deviation D from the pool's mean and the pool's variance V.
    TRANSFORM_POOLS = 3;

    /// A summary has one row each, over all samples, for the moments of the normalizer's input,
    INPUT_MEAN = 0;
    INPUT_VARIANCE = 1;
    /// those of the standardized tensor z,
    Z_MEAN = 2;
    Z_VARIANCE = 3;
    /// the share of outputs above 0,
    FIRING = 4;
    /// and the variance between samples of their share in the input's mean and in its variance.
    MEAN_SCATTER = 5;
    VARIANCE_SCATTER = 6;
    SUMMARY_ROWS = 7;

    /// Per sample, or per position of a mask: the loss, summed over its labels, then the class that it answers.
    SCORE_FLOATS = 2;

    /// The controls hold what changes from step to step: the learning rate,
    RATE = 0;
    /// a whole number below 2^24 that keys dropout,
    DROPOUT_KEY = 1;
    /// 0 on a step's first batch, else 1,
    CONTINUES = 2;
    /// one over the number of the batch's labels,
    PER_LABEL = 3;
    /// and from here on, Adam's two bias corrections for each tensor.
    CORRECTIONS = 4;
}

/// Added to a filter's variance in Weight Standardization.
pub const WS_EPS: f32 = 1e-5;
/// One minus Adam's second beta, and its epsilon: PyTorch's defaults.
pub const ADAM_SECOND_RATE: f32 = 1e-3;
pub const ADAM_EPS: f32 = 1e-8;
/// Batch Renormalization's limits on its corrections r and d.
pub const RENORM_MOST_R: f32 = 3.0;
pub const RENORM_MOST_D: f32 = 5.0;

pub const FLOAT_CONSTANTS: &[(&str, f32)] = &[
    ("WS_EPS", WS_EPS),
    ("ADAM_SECOND_RATE", ADAM_SECOND_RATE),
    ("ADAM_EPS", ADAM_EPS),
    ("RENORM_MOST_R", RENORM_MOST_R),
    ("RENORM_MOST_D", RENORM_MOST_D),
];

/// Where the logits of the mean (0) or the variance (1) start among a normalizer's parameters.
pub fn logits_at(shape: Shape, moment: usize) -> usize {
    AFFINE_ROWS * shape.pitch + moment * VARIANCE_LOGITS
}

/// The first work table of a transform; one past the last transform gives the number of tables.
pub fn transform_table(description: &Description, transform: usize) -> usize {
    FIRST_TRANSFORM
        + description.transforms[..transform]
            .iter()
            .map(|transform| TRANSFORM_POOLS + 2 * transform.pools.len())
            .sum::<usize>()
}
