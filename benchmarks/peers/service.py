"""What a lab would write in place of plserve's server: `python service.py PORT`."""

import sys
from typing import Any

import joblib
import numpy as np
import uvicorn
from fastapi import FastAPI
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict

app = FastAPI()
deployed = joblib.load("model.joblib")


@app.get("/health")
def health() -> str:
    return "ok"


@app.post("/train")
def train(body: dict[str, Any]) -> dict[str, Any]:
    X, Y, model = np.array(body["X"]), np.array(body["y"]), PLSRegression(body["n_components"])
    errors = cross_val_predict(model, X, Y, cv=LeaveOneOut()) - Y
    joblib.dump(model.fit(X, Y), "model.joblib")
    return {"validation": {"metrics": {"rmse": np.sqrt((errors**2).mean(axis=0)).tolist()}}}


@app.post("/predict")
def predict(body: dict[str, Any]) -> dict[str, Any]:
    return {"values": deployed.predict(np.array(body["X"])).tolist()}


if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]))
