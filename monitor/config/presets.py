"""The mappings of well-known formats, written as a user would write them."""

from typing import Any, Literal

Side = Literal["predictions", "outcomes"]
PresetName = Literal["debezium", "kserve", "open-inference", "sagemaker", "seldon"]

_DEBEZIUM_ROW = ["payload.after", "after", "payload.before", "before"]
_DEBEZIUM_COMMIT = ["$.payload.source.ts_ms", "$.source.ts_ms"]
_SELDON_ID = ["$header.requestid", "meta.puid", "response.meta.puid"]

PRESETS: dict[PresetName, dict[Side, dict[str, Any]]] = {
    "kserve": {
        "predictions": {
            "where": {"$header.ce_type | $.type": "org.kubeflow.serving.inference.response"},
            "within": ["data", "$"],
            "batch": True,
            "fields": {
                "id": ["$header.ce_id", "$.id"],
                "model": ["$header.ce_inferenceservicename", "$.inferenceservicename"],
                "ts": ["$header.ce_time", "$.time"],
                "output": ["predictions", "outputs[0].data"],
                "rows": "outputs[0].shape[0]",
            },
        },
    },
    "open-inference": {
        "predictions": {
            "batch": True,
            "fields": {
                "model": "model_name",
                "output": "outputs[0].data",
                "rows": "outputs[0].shape[0]",
            },
        },
    },
    "seldon": {
        "predictions": {
            "where": {"$header.type": "io.seldon.serving.inference.response"},
            "batch": True,
            "fields": {
                "id": _SELDON_ID,
                "model": "$header.inferenceservicename",
                "version": "$header.endpoint",
                "output": ["data.ndarray", "data.tensor.values"],
                "rows": "data.tensor.shape[0]",
            },
        },
        "outcomes": {
            "where": {"$header.type": "io.seldon.serving.feedback"},
            "batch": True,
            "fields": {
                # Feedback is a request of its own, so its header names the prediction only if
                # the sender took care that it does.
                "id": _SELDON_ID[::-1],
                "label": ["truth.data.ndarray", "truth.data.tensor.values"],
                "rows": "truth.data.tensor.shape[0]",
            },
        },
    },
    "sagemaker": {
        "predictions": {
            "where": {"captureData.endpointOutput.data": "*"},
            "base64": {
                f"captureData.{part}.data": {f"captureData.{part}.encoding": "BASE64"}
                for part in ("endpointInput", "endpointOutput")
            },
            "fields": {
                "id": ["eventMetadata.inferenceId", "eventMetadata.eventId"],
                "ts": "eventMetadata.inferenceTime",
                "output": "captureData.endpointOutput.data",
            },
        },
        "outcomes": {
            "where": {"groundTruthData.data": "*"},
            "base64": {"groundTruthData.data": {"groundTruthData.encoding": "BASE64"}},
            "fields": {"id": "eventMetadata.eventId", "label": "groundTruthData.data"},
        },
    },
    "debezium": {
        "predictions": {
            "within": _DEBEZIUM_ROW,
            "where": {"$.payload.op | $.op": ["c", "r"]},
            "fields": {"ts": ["ts", *_DEBEZIUM_COMMIT]},
        },
        "outcomes": {
            "within": _DEBEZIUM_ROW,
            "where": {"$.payload.op | $.op": ["c", "r", "u", "d"]},
            "retract": {"$.payload.op | $.op": "d"},
            # The time of the commit, since an update need not touch the row's own time.
            "fields": {"ts": _DEBEZIUM_COMMIT, "retracted_at": _DEBEZIUM_COMMIT},
        },
    },
}
