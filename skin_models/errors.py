"""Problems that a person can fix. Each message is one sentence, fit to show as it is."""


class SkinModelsError(Exception):
    """The base of every error that Skin Models raises on purpose."""


class ImageError(SkinModelsError):
    """A file or array cannot be used as an image."""


class NotDermoscopyError(ImageError):
    """An image is readable, but does not look like dermoscopy."""


class WeightsError(SkinModelsError):
    """A model is unknown, or its files are missing, damaged or mismatched."""


class DatasetError(SkinModelsError):
    """A folder cannot be used as a dataset."""


class TrainingError(SkinModelsError):
    """A run cannot start or go on."""


class DownloadError(SkinModelsError):
    """The example cases cannot be had just now."""


class BusyError(SkinModelsError):
    """Too many visitors are waiting already."""
