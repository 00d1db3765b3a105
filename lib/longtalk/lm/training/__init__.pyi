from .lora import Lora as Lora
from .lora import train_adapter as train_adapter
from .stages import Training as Training
from .stages import loss_curves as loss_curves
from .stages import run_stage as run_stage
