//! The names of what is measured.

use serde::{Deserialize, Serialize};

macro_rules! metrics {
    ($($variant:ident = $name:literal,)* ; $($of_checkpoint:ident = $column:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Metric { $($variant,)* $($of_checkpoint),* }

        impl Metric {
            /// Those that a run can have.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name in files and in the element's rows.
            pub fn name(self) -> &'static str {
                [$($name,)* $($column),*][self as usize]
            }
        }
    };
}

metrics! {
    TrainLoss = "train_loss",
    TestLoss = "test_loss",
    TestAccuracy = "test_accuracy",
    TestAccuracyExact = "test_accuracy_exact",
    TestAccuracyBatch = "test_accuracy_batch",
    TestAccuracyRecalibrated = "test_accuracy_recalibrated",
    Proximity = "proximity",
    DeadFraction = "dead_fraction",
    SigmaMu = "sigma_mu",
    SigmaSigma = "sigma_sigma",
    StatDiff = "statdiff",
    StatDiffInput = "statdiff_input",
    ProximityExact = "proximity_exact",
    DeadFractionExact = "dead_fraction_exact",
    StatDiffExact = "statdiff_exact",
    EsmMu = "esm_mu",
    EsmSigma = "esm_sigma",
    EsmRelative = "esm_relative",
    EsmMuOwn = "esm_mu_own",
    EsmSigmaOwn = "esm_sigma_own",
    EsmRelativeOwn = "esm_relative_own",
    EsmMuFloor = "esm_mu_floor",
    EsmSigmaFloor = "esm_sigma_floor",
    EsmRelativeFloor = "esm_relative_floor",
    SnMeanIn = "sn_mean_in",
    SnMeanLn = "sn_mean_ln",
    SnMeanBn = "sn_mean_bn",
    SnVarIn = "sn_var_in",
    SnVarLn = "sn_var_ln",
    SnVarBn = "sn_var_bn",
    GradNorm = "grad_norm",
    Percentile1 = "percentile_1",
    Percentile20 = "percentile_20",
    Percentile80 = "percentile_80",
    Percentile99 = "percentile_99",
    ;
    // Only a checkpoint has these. But for the first and the last, they count channels.
    MeanFiring = "firing",
    DeadChannels = "dead",
    TinyVariances = "var_below_eps",
    HugeVariances = "var_above_half",
    SmallScales = "scale_near_0",
    BrokenChannels = "non_finite",
    NeverUpdated = "never_updated",
}

impl Metric {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|metric| metric.name() == name)
    }

    /// What a reader calls it.
    pub fn label(self) -> String {
        let plain = match self {
            Self::Proximity | Self::ProximityExact => "singularity proximity",
            Self::DeadFraction | Self::DeadFractionExact => "share of dead channels",
            Self::StatDiff | Self::StatDiffExact => "StatDiff",
            Self::StatDiffInput => "StatDiff before normalizing",
            Self::TrainLoss => "training loss",
            Self::TestAccuracyExact => "accuracy with exact statistics",
            Self::TestAccuracyBatch => "accuracy with each batch's statistics",
            Self::TestAccuracyRecalibrated => "accuracy after recalibration",
            Self::SigmaMu => "spread of channel means",
            Self::SigmaSigma => "spread of channel scales",
            Self::GradNorm => "gradient norm",
            _ => "",
        };
        let among = |group: &[Self]| group.iter().position(|metric| *metric == self);
        if let Some(index) = among([Self::ESM, Self::ESM_OWN, Self::ESM_FLOOR].as_flattened()) {
            format!(
                "{}{}",
                ["ESM of the mean", "ESM of the deviation", "relative ESM"][index % 3],
                ["", ", own part", ", probe noise"][index / 3]
            )
        } else if let Some(index) = among(Self::SWITCH.as_flattened()) {
            format!("{}'s share of SN's {}", ["IN", "LN", "BN"][index % 3], ["mean", "variance"][index / 3])
        } else if plain.is_empty() {
            self.name().replace('_', " ")
        } else {
            plain.to_owned()
        }
    }

    /// Whether it is a share of a whole, and so reads best as a percentage.
    pub fn is_share(self) -> bool {
        matches!(self, Self::DeadFraction | Self::DeadFractionExact)
            || Self::ACCURACIES.contains(&self)
            || Self::SWITCH.as_flattened().contains(&self)
    }

    /// The form that estimation shift does not affect, where there is one.
    pub fn exact(self) -> Self {
        match self {
            Self::Proximity => Self::ProximityExact,
            Self::DeadFraction => Self::DeadFractionExact,
            Self::StatDiff => Self::StatDiffExact,
            other => other,
        }
    }

    /// Beyond this a layer is far from healthy, for the marks in the list of layers, the findings and checkpoints alike.
    pub fn limit(self) -> Option<f32> {
        match self {
            Self::DeadFraction | Self::DeadFractionExact => Some(0.12),
            Self::StatDiff | Self::StatDiffExact => Some(0.3),
            // Half a deviation.
            Self::EsmRelative => Some(0.5),
            _ => None,
        }
    }

    pub fn is_beyond_limit(self, value: f32) -> bool {
        self.limit().is_some_and(|limit| value > limit)
    }

    pub const ACCURACIES: [Self; 4] =
        [Self::TestAccuracy, Self::TestAccuracyExact, Self::TestAccuracyBatch, Self::TestAccuracyRecalibrated];

    /// Each of these lists the mean's, the deviation's and the relative form.
    pub const ESM: [Self; 3] = [Self::EsmMu, Self::EsmSigma, Self::EsmRelative];
    pub const ESM_OWN: [Self; 3] = [Self::EsmMuOwn, Self::EsmSigmaOwn, Self::EsmRelativeOwn];
    pub const ESM_FLOOR: [Self; 3] = [Self::EsmMuFloor, Self::EsmSigmaFloor, Self::EsmRelativeFloor];
    /// The weights of IN, LN and BN in the mean, then in the variance.
    pub const SWITCH: [[Self; 3]; 2] =
        [[Self::SnMeanIn, Self::SnMeanLn, Self::SnMeanBn], [Self::SnVarIn, Self::SnVarLn, Self::SnVarBn]];
    pub const PERCENTILES: [Self; 4] = [Self::Percentile1, Self::Percentile20, Self::Percentile80, Self::Percentile99];
}
