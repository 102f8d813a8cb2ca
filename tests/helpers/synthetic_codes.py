"""The default bundle's model of its own codes."""

from irislatch.inference.bundle import bundle_folder
from irislatch.synthetic.calibrated_codes import MODEL_FILE, CodeModel

MODEL = CodeModel.load(bundle_folder("default") / MODEL_FILE)
