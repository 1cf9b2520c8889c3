//! The settings of `model`.

use gelato_base::sampling::Scheme;
use gelato_base::settings::{MAX_BATCH, MAX_WIDTH};
use gelato_learn::model::Calibration;
use std::path::PathBuf;

const LATENT: &[&str] = &["latent"];
const ENSEMBLE: &[&str] = &["ensemble"];

gelato_base::choice! {
    pub enum Method { Latent = "latent", Ensemble = "ensemble" }
}

gelato_base::choice! {
    pub enum PriorPer { Row = "row", Episode = "episode" }
}

gelato_base::settings! {
    pub struct Settings {
        /// `ensemble` is [MOPO's model](baselines.md#mopo). It has its own penalty and no latent space, so the stages that need one are left out.
        method: Method = Method::Latent;
        /// With fewer logged steps than this, `steps` shrinks by the square root of their share.
        full_rows: Option<usize> = None => at_least(1);
        /// Gradient steps. An ensemble may stop sooner.
        steps: usize = 30_000 => at_least(1).replaces("full_rows").unless("method", "ensemble", 1_000_000);
        /// Whether it keeps its weights of least held-out error, and stops once that error has risen.
        early_stopping: bool = false => added_later().only("method", LATENT);
        /// The `model.safetensors` of [an earlier round](operating.md#the-next-round), whose weights it starts from. The input `earlier_model` does the same.
        start_from: Option<PathBuf> = None => only("method", LATENT);
        /// Rows in a batch.
        batch_size: usize = 128 => within(2, MAX_BATCH).unless("method", "ensemble", 256);
        /// Adam's rate.
        learning_rate: f64 = 1e-3 => positive();
        /// Whether it decays to zero along a cosine.
        decay: bool = true => unless("method", "ensemble", false);
        /// The size of the latent state z.
        latent_dim: usize = 32 => within(1, MAX_WIDTH).only("method", LATENT);
        /// Layer widths of the encoder, the couplings, the decoder and the heads; or of each member.
        hidden: Vec<usize> = vec![64, 64] => within(1, MAX_WIDTH).unless("method", "ensemble", [200; 4]);
        /// Layer widths of the forward model.
        forward_hidden: Vec<usize> = vec![256, 256] => within(1, MAX_WIDTH).only("method", LATENT);
        /// Networks in the forward model. It follows their mean, and their [disagreement](method.md#long-rollouts) adds to σ_D in the penalty.
        forward_members: usize = 1 => within(1, 100).added_later().only("method", LATENT);
        /// Whether each network has a linear map beside its MLP. The paper's have none.
        skip: bool = true => only("method", LATENT);
        /// Whether the forward model has LayerNorm, which bounds what its MLP predicts far from the data.
        layer_norm: bool = false => added_later().only("method", LATENT);
        /// Whether a rollout goes on from the [encoding of each predicted state](method.md#long-rollouts), and not from the predicted latent state. By default it does under `early_stopping`.
        reencode: Option<bool> = None => added_later().only("method", LATENT);
        /// The steps that training follows the model for, from each logged state.
        unroll: usize = 1 => within(1, 100).added_later().only("method", LATENT);
        /// Whether each column of the state has its own calibrated variance, or all share one. Pixels always share.
        calibration: Calibration = Calibration::Separate => only("method", LATENT);
        /// The least σ of the encoder and of the forward model.
        floor: f64 = 0.01 => within(1e-6, 100).only("method", LATENT);
        /// The weight of KL(encoder ‖ N(0, I)).
        prior_weight: f64 = 0.1 => at_least(0).only("method", LATENT);
        /// Whether that term counts once for each `row`, or once for each `episode` as in Equation 7.
        prior_per: PriorPer = PriorPer::Row => added_later().only("method", LATENT);
        /// The weight of the decoded prediction's error, which Equation 7 lacks.
        prediction_weight: f64 = 1.0 => at_least(0).only("method", LATENT);
        /// How fast the momentum encoder follows the encoder.
        tau: f64 = 0.01 => within(0, 1).only("method", LATENT);
        /// Draws of z for each row of a batch.
        samples: usize = 1 => within(1, 1024).only("method", LATENT);
        /// How a row's draws are [coupled](method.md#coupled-sampling).
        sampling: Scheme = Scheme::Orthogonal => only("method", LATENT);
        /// Networks, each fitted to its own bootstrap sample.
        members: usize = 7 => within(1, 100).only("method", ENSEMBLE);
        /// The most accurate members, which rollouts follow.
        elites: usize = 5 => within(1, 100).only("method", ENSEMBLE);
        /// Fitting stops after this many epochs in which no member's held-out error fell by 1%.
        patience: usize = 5 => at_least(1).only("method", ENSEMBLE);
        /// Whether it learns what ends an episode from the data's terminals even where `env` has a known rule, as it must from plain logs.
        learn_termination: bool = false => added_later();
        /// Whether training multiplies its hidden layers in [bfloat16](architecture.md#networks), on a processor that is faster so.
        mixed_precision: bool = true => added_later();
        /// Seeds weights, batches and noise.
        seed: u64 = 0 => inherited();
        /// Seconds between checkpoints.
        checkpoint_seconds: f64 = 60.0 => at_least(0).inherited().run_only();
    }
}
